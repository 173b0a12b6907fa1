#include "dapl/hooks/text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace dapple::hooks {
namespace {

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view kBlanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
    return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string digits(std::uint64_t value, int base, std::size_t at_least) {
    std::array<char, 20> buffer{};
    std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, base).ptr);
    if (text.size() < at_least) text.insert(0, at_least - text.size(), '0');
    return text;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (;;) {
        const std::size_t end = text.find(separator);
        pieces.push_back(trimmed(text.substr(0, end)));
        if (end == text.npos) return pieces;
        text.remove_prefix(end + 1);
    }
}

bool same_letters(std::string_view one, std::string_view other) noexcept {
    const auto lower = [](char letter) {
        return letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter;
    };
    return std::ranges::equal(one, other, {}, lower, lower);
}

std::string hex(std::uint64_t value) { return "0x" + digits(value, 16, 1); }

std::string fixed_point(std::uint64_t value, std::size_t places) {
    std::string text = digits(value, 10, places + 1);
    return text.insert(text.size() - places, 1, '.');
}

std::uint64_t nanoseconds(Clock::duration span) noexcept {
    return std::chrono::nanoseconds(std::max(span, {})).count();
}

std::string time_text(std::uint64_t nanoseconds) {
    if (nanoseconds < 1'000) return std::to_string(nanoseconds) + "ns";
    if (nanoseconds < 1'000'000) return fixed_point(nanoseconds / 100, 1) + "us";
    if (nanoseconds < 1'000'000'000) return fixed_point(nanoseconds / 100'000, 1) + "ms";
    return fixed_point(nanoseconds / 100'000'000, 1) + "s";
}

std::string status_text(DAT_RETURN status) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    if (dat_strerror(status, &type, &subtype) != DAT_SUCCESS) return hex(status);
    return *subtype == '\0' ? type : std::string(type) + '/' + subtype;
}

}  // namespace dapple::hooks
