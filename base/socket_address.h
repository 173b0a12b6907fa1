#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace dapple {

// An IPv4 or IPv6 address and port. It always spans a sockaddr_in6, since DAT programs copy that
// much from an IPv4 address too.
//
// It may also be an address by LID, which OFA DAPL's UD connection manager lays over a
// sockaddr_in6.
class SocketAddress {
public:
    SocketAddress() = default;

    // Empty unless the family is AF_INET or AF_INET6. Of an address by LID or with a summary,
    // programs may have only the first 16 bytes, and the rest is then arbitrary.
    static std::optional<SocketAddress> from(const sockaddr* address) noexcept;
    static SocketAddress loopback() noexcept;
    static SocketAddress wildcard(sa_family_t family) noexcept;

    sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
    const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
    socklen_t size() const noexcept {
        return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    }
    sa_family_t family() const noexcept { return storage_.sin6_family; }

    std::uint32_t flow_info() const noexcept {
        return family() == AF_INET6 ? ntohl(storage_.sin6_flowinfo) : 0;
    }
    SocketAddress with_flow_info(std::uint32_t info) const noexcept;

    // See adapter/network/short_address.h.
    static constexpr std::uint32_t kHasSummary = 1U << 31;
    bool has_summary() const noexcept { return (flow_info() & kHasSummary) != 0; }

    // Its port is then a LID, and its flow label the number of a queue pair, which is never 0.
    bool is_by_lid() const noexcept { return flow_info() != 0 && !has_summary(); }
    // And not an IPv6 address with a flow label: a GID of the default subnet looks link-local.
    bool is_surely_by_lid() const noexcept { return is_by_lid() && is_link_local(); }
    std::uint32_t queue() const noexcept { return flow_info(); }

    std::uint16_t port() const noexcept { return ntohs(storage_.sin6_port); }
    SocketAddress with_port(std::uint16_t port) const noexcept;

    // Without the port, such as "192.0.2.1", "2001:db8::1" or "LID 7, QP 0x11".
    std::string host_text() const;

    // The 4 or 16 bytes of the IP address, in network order.
    std::span<std::uint8_t> host_bytes() noexcept;

    bool same_host(const SocketAddress& other) const noexcept;
    bool is_wildcard() const noexcept;
    bool is_loopback() const noexcept;
    bool is_link_local() const noexcept;  // in IPv6
    // Whether it names this host: the wildcard, loopback, or an interface's address.
    bool is_local() const;

private:
    std::uint32_t ipv4() const noexcept;

    sockaddr_in6 storage_{};
};

}  // namespace dapple
