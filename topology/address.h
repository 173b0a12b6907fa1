#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The names that a port goes by, all in host order.
namespace dapple::topology {

using Guid = std::uint64_t;
using Lid = std::uint16_t;

inline constexpr Lid kLastUnicastLid = 0xbfff;

struct Gid {
    static constexpr std::uint64_t kLinkLocal = 0xfe80ULL << 48;

    std::uint64_t prefix = kLinkLocal;  // which names a port on any subnet
    Guid guid = 0;

    bool operator==(const Gid&) const = default;
};

// Takes "0x0002c90300a1b2c1", with or without its leading zeros, and "0002:c903:00a1:b2c1".
std::optional<Guid> parse_guid(std::string_view text);

// Gives the first of those forms.
std::string guid_text(Guid guid);

// Takes the form of an IPv6 address.
std::optional<Gid> parse_gid(const std::string& text);

}  // namespace dapple::topology
