#include "base/socket_address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/fd.h"

namespace dapple {
namespace {

// Whether memory goes on for the whole of a sockaddr_in6. This system call reads its 8 bytes before
// it refuses the operation, and so does nothing else.
bool can_read_in_full(const sockaddr* address) noexcept {
    constexpr std::size_t kSmallestPage = 4096;
    constexpr std::size_t kMaskBytes = 8;
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) % kSmallestPage;
    if (offset + sizeof(sockaddr_in6) <= kSmallestPage) return true;
    const auto* last = reinterpret_cast<const char*>(address) + sizeof(sockaddr_in6) - kMaskBytes;
    return ::syscall(SYS_rt_sigprocmask, -1, last, nullptr, kMaskBytes) == 0 || errno != EFAULT;
}

}  // namespace

static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

std::optional<SocketAddress> SocketAddress::from(const sockaddr* address) noexcept {
    if (address == nullptr) return std::nullopt;
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return std::nullopt;
    SocketAddress result;
    std::memcpy(&result.storage_, address, sizeof(sockaddr));
    if (result.flow_info() == 0 || can_read_in_full(address)) {
        std::memcpy(&result.storage_, address, result.size());
    }
    return result;
}

SocketAddress SocketAddress::loopback() noexcept {
    const sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    SocketAddress result;
    std::memcpy(&result.storage_, &address, sizeof address);
    return result;
}

SocketAddress SocketAddress::wildcard(sa_family_t family) noexcept {
    SocketAddress result;
    result.storage_.sin6_family = family;
    return result;
}

SocketAddress SocketAddress::with_flow_info(std::uint32_t info) const noexcept {
    SocketAddress result = *this;
    result.storage_.sin6_flowinfo = htonl(info);
    return result;
}

std::span<std::uint8_t> SocketAddress::host_bytes() noexcept {
    if (family() != AF_INET) return storage_.sin6_addr.s6_addr;
    return {reinterpret_cast<std::uint8_t*>(&storage_) + offsetof(sockaddr_in, sin_addr),
            sizeof(in_addr)};
}

SocketAddress SocketAddress::with_port(std::uint16_t port) const noexcept {
    SocketAddress result = *this;
    result.storage_.sin6_port = htons(port);
    return result;
}

std::uint32_t SocketAddress::ipv4() const noexcept {
    sockaddr_in address{};
    std::memcpy(&address, &storage_, sizeof address);
    return ntohl(address.sin_addr.s_addr);
}

std::string SocketAddress::host_text() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (is_by_lid()) {
        std::snprintf(text.data(), text.size(), "LID %u, QP %#x", port(), queue());
        return text.data();
    }
    const void* host = &storage_.sin6_addr;
    if (family() == AF_INET) host = &reinterpret_cast<const sockaddr_in*>(&storage_)->sin_addr;
    return ::inet_ntop(family(), host, text.data(), text.size()) != nullptr ? text.data() : "none";
}

bool SocketAddress::same_host(const SocketAddress& other) const noexcept {
    if (family() != other.family()) return false;
    if (family() == AF_INET) return ipv4() == other.ipv4();
    return IN6_ARE_ADDR_EQUAL(&storage_.sin6_addr, &other.storage_.sin6_addr);
}

bool SocketAddress::is_wildcard() const noexcept {
    return family() == AF_INET ? ipv4() == INADDR_ANY
                               : IN6_IS_ADDR_UNSPECIFIED(&storage_.sin6_addr);
}

bool SocketAddress::is_loopback() const noexcept {
    return family() == AF_INET ? ipv4() >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                               : IN6_IS_ADDR_LOOPBACK(&storage_.sin6_addr);
}

bool SocketAddress::is_link_local() const noexcept {
    return family() == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&storage_.sin6_addr);
}

bool SocketAddress::is_local() const {
    if (is_loopback() || is_wildcard()) return true;

    ifaddrs* first = nullptr;
    checked(::getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, &::freeifaddrs);
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        if (const auto address = from(entry->ifa_addr); address && same_host(*address)) return true;
    }
    return false;
}

}  // namespace dapple
