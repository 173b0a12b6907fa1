#include "adapter/network/short_address.h"

#include <cstring>

#include "adapter/network/interfaces.h"
#include "base/byte_order.h"

namespace dapple::network {
namespace {

constexpr std::uint32_t kIsExact = 1U << 30;
constexpr std::uint32_t kValueMask = kIsExact - 1;
constexpr std::size_t kHalfBytes = 8;

std::uint32_t summary_of(SocketAddress address) noexcept {
    BigEndian<std::uint64_t> half;
    std::memcpy(static_cast<void*>(&half), &address.host_bytes()[kHalfBytes], kHalfBytes);
    if (half.host() <= kValueMask) return SocketAddress::kHasSummary | kIsExact | half.host();
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;  // Fibonacci hashing
    return SocketAddress::kHasSummary | (half.host() * kGoldenRatio >> 34);
}

}  // namespace

SocketAddress with_summary(SocketAddress address) noexcept {
    return address.family() == AF_INET6 ? address.with_flow_info(summary_of(address)) : address;
}

SocketAddress made_whole(const SocketAddress& given) {
    if (!given.has_summary()) return given;
    const std::uint32_t summary = given.flow_info();
    SocketAddress whole = given.with_flow_info(0);
    if (summary_of(whole) == summary) return whole;

    if ((summary & kIsExact) != 0) {
        const BigEndian<std::uint64_t> half(summary & kValueMask);
        std::memcpy(&whole.host_bytes()[kHalfBytes], &half, kHalfBytes);
        return whole;
    }
    const SocketAddress prefix = prefix_of(whole, 8 * kHalfBytes);
    for (const InterfaceAddress& own : interface_addresses()) {
        if (prefix_of(own.address, 8 * kHalfBytes).same_host(prefix) &&
            summary_of(own.address) == summary) {
            return own.address.with_port(given.port());
        }
    }
    return given;
}

}  // namespace dapple::network
