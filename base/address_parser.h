#pragma once

#include <optional>
#include <string>

#include "base/socket_address.h"

namespace dapple {

// An IPv4 or IPv6 address in numbers, with no port. No name server is asked.
std::optional<SocketAddress> parse_address(const std::string& text) noexcept;

}  // namespace dapple
