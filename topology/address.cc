#include "topology/address.h"

#include <arpa/inet.h>

#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>

#include "base/byte_order.h"

namespace dapple::topology {
namespace {

std::optional<Guid> parse_hex(std::string_view digits) {
    Guid value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
    if (error != std::errc() || end != digits.end()) return std::nullopt;
    return value;
}

}  // namespace

std::optional<Guid> parse_guid(std::string_view text) {
    if (text.starts_with("0x") || text.starts_with("0X")) return parse_hex(text.substr(2));

    constexpr std::string_view kShape = "0000:0000:0000:0000";
    if (text.size() != kShape.size()) return std::nullopt;
    std::string digits;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if ((text[i] == ':') != (kShape[i] == ':')) return std::nullopt;
        if (text[i] != ':') digits += text[i];
    }
    return parse_hex(digits);
}

std::string guid_text(Guid guid) {
    std::array<char, sizeof "0x0123456789abcdef"> text{};
    std::snprintf(text.data(), text.size(), "0x%016" PRIx64, guid);
    return text.data();
}

std::optional<Gid> parse_gid(const std::string& text) {
    std::array<BigEndian<std::uint64_t>, 2> halves{};
    if (::inet_pton(AF_INET6, text.c_str(), halves.data()) != 1) return std::nullopt;
    return Gid{halves[0].host(), halves[1].host()};
}

}  // namespace dapple::topology
