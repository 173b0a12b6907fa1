#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "adapter/network/interfaces.h"
#include "base/socket_address.h"

namespace dapple::network {

// DAT 1.2 programs take an IA's address for an IPv4 one.
enum class Families : std::uint8_t { ipv4_or_ipv6, ipv4 };

// Where on the network an IA is.
struct Presence {
    SocketAddress own;                    // that it gives out
    std::vector<SocketAddress> required;  // a listener fails unless it can be on each
    std::vector<SocketAddress> optional;
    bool is_everywhere = false;  // on addresses that come later, too
};

// For an IA on TCP. `list` is the text of DAPPLE_TCP_INTERFACE, and an Error says what is wrong
// with it. If it names nothing to take, the address is the default route's; or else that of the
// first interface that is neither loopback nor a bridge; or else the same for IPv6; or loopback.
Presence choose_presence(std::string_view list, Families families);

// At `own`, and wherever else it can be.
Presence everywhere(const SocketAddress& own);

// The IPv6 address for a host that has no IPv4 one, or else loopback.
SocketAddress address_without_ipv4(Families families);

// Throws an Error with advice if not even loopback is up, as in a new network namespace.
void require_an_address();

}  // namespace dapple::network
