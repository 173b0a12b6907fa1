#include "base/address_parser.h"

#include <arpa/inet.h>

namespace dapple {

std::optional<SocketAddress> parse_address(const std::string& text) noexcept {
    sockaddr_in four{.sin_family = AF_INET};
    sockaddr_in6 six{.sin6_family = AF_INET6};
    if (::inet_pton(AF_INET, text.c_str(), &four.sin_addr) == 1) {
        return SocketAddress::from(reinterpret_cast<const sockaddr*>(&four));
    }
    if (::inet_pton(AF_INET6, text.c_str(), &six.sin6_addr) == 1) {
        return SocketAddress::from(reinterpret_cast<const sockaddr*>(&six));
    }
    return std::nullopt;
}

}  // namespace dapple
