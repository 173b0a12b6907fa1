#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>

namespace dapple {

// An IPv4 or IPv6 address and port. It always spans a sockaddr_in6, since DAT programs copy that
// much from an IPv4 address too.
class SocketAddress {
public:
    SocketAddress() = default;

    // Empty unless the family is AF_INET or AF_INET6.
    static std::optional<SocketAddress> from(const sockaddr* address) noexcept;
    static SocketAddress loopback() noexcept;

    sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
    const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
    socklen_t size() const noexcept {
        return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    }
    sa_family_t family() const noexcept { return storage_.sin6_family; }

    std::uint16_t port() const noexcept { return ntohs(storage_.sin6_port); }
    SocketAddress with_port(std::uint16_t port) const noexcept;

    // Without the port, such as "192.0.2.1" or "2001:db8::1".
    std::string host_text() const;

    bool same_host(const SocketAddress& other) const noexcept;
    bool is_wildcard() const noexcept;
    // Whether it names this host: the wildcard, loopback, or an interface's address.
    bool is_local() const;

private:
    std::uint32_t ipv4() const noexcept;

    sockaddr_in6 storage_{};
};

}  // namespace dapple
