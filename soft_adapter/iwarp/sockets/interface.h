#pragma once

#include <string_view>

#include "base/socket_address.h"

namespace dapple::soft::iwarp {

// The address of the interface that `wanted` names, by its name or by an address of its own.
//
// If `wanted` is empty: that of the interface with the default route; or else of the first that is
// up, has an IPv4 address, and is neither loopback nor a bridge; or else loopback.
SocketAddress choose_address(std::string_view wanted);

// Throws an Error with advice if not even loopback is up, as in a new network namespace.
void require_an_address();

}  // namespace dapple::soft::iwarp
