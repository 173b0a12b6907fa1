#include "base/json.h"

#include <array>
#include <bit>
#include <cstdio>

namespace dapple {
namespace {

constexpr char32_t kReplacement = 0xFFFD;
constexpr char32_t kFirstSurrogate = 0xD800;
constexpr char32_t kFirstLowSurrogate = 0xDC00;
constexpr char32_t kLastSurrogate = 0xDFFF;
constexpr char32_t kFirstSupplementary = 0x10000;
constexpr char32_t kLastCharacter = 0x10FFFF;

std::string json_escape(unsigned unit) {
    std::array<char, 16> text{};
    std::snprintf(text.data(), text.size(), "\\u%04x", unit);
    return text.data();
}

// Takes one character of UTF-8, or else one byte.
char32_t take_character(std::string_view& text) {
    constexpr std::array<char32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, kFirstSupplementary};
    const auto lead = static_cast<unsigned char>(text.front());
    const std::size_t length = std::countl_one(lead);
    text.remove_prefix(1);
    if (length == 0) return lead;
    if (length == 1 || length > 4 || text.size() < length - 1) return kReplacement;

    char32_t character = lead & (0x7F >> length);
    for (const unsigned char byte : text.substr(0, length - 1)) {
        if (std::countl_one(byte) != 1) return kReplacement;
        character = character << 6 | (byte & 0x3F);
    }
    const bool is_surrogate = character >= kFirstSurrogate && character <= kLastSurrogate;
    if (character < kLeastOfLength[length] || character > kLastCharacter || is_surrogate) {
        return kReplacement;
    }
    text.remove_prefix(length - 1);
    return character;
}

}  // namespace

std::string json_string(std::string_view text) {
    std::string out = "\"";
    while (!text.empty()) {
        const char32_t character = take_character(text);
        if (character == '"' || character == '\\') out += '\\';
        if (character >= ' ' && character <= '~') {
            out += static_cast<char>(character);
        } else if (character < kFirstSupplementary) {
            out += json_escape(character);
        } else {
            const char32_t offset = character - kFirstSupplementary;
            out += json_escape(kFirstSurrogate + (offset >> 10));
            out += json_escape(kFirstLowSurrogate + (offset & 0x3FF));
        }
    }
    return out + '"';
}

}  // namespace dapple
