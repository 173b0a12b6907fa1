#include "base/settings.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <string_view>

#include "base/quoting.h"
#include "base/spelling.h"

namespace dapple::settings {
namespace {

constexpr std::string_view kOwnPrefix = "DAPPLE_";
constexpr std::string_view kOfaPrefix = "DAPL_";
constexpr std::size_t kMostBytesShown = 80;

std::string shown(std::string_view text) {
    return quoted_text(text.substr(0, kMostBytesShown)) +
           (text.size() > kMostBytesShown ? "..." : "");
}

// The number that some text starts with.
struct Reading {
    Reading(const Setting& setting, const std::string& text) {
        // OFA DAPL takes C's notations: a partition key is usually in hex.
        const int base = std::string_view(setting.name).starts_with(kOfaPrefix) ? 0 : 10;
        char* end = nullptr;
        errno = 0;
        value = std::strtoll(text.c_str(), &end, base);
        has_digits = end != text.c_str();
        is_whole = has_digits && *end == '\0' && errno == 0;
    }

    long long value;
    bool has_digits;
    bool is_whole;
};

std::uint64_t nearest_in(const Range& range, long long value) {
    const std::uint64_t within = std::clamp<long long>(value, range.least, range.most);
    if (!range.powers_of_two) return within;
    const std::uint64_t below = std::bit_floor(within);
    return within - below <= below / 2 ? below : 2 * below;
}

std::optional<std::uint64_t> parse(const Setting& setting, const std::string& text) {
    const Reading reading(setting, text);
    const std::uint64_t nearest = nearest_in(*setting.range, reading.value);
    if (!reading.is_whole || static_cast<long long>(nearest) != reading.value) return std::nullopt;
    return nearest;
}

std::optional<std::uint64_t> nearest_value(const Setting& setting, const std::string& text) {
    if (const Reading reading(setting, text); reading.has_digits) {
        return nearest_in(*setting.range, reading.value);
    }
    const auto is_text = [&](const char* word) { return typing_distance(text, word) == 0; };
    if (std::ranges::any_of(std::array{"no", "off", "false"}, is_text)) return setting.range->least;
    if (setting.range->most == 1 && std::ranges::any_of(std::array{"yes", "on", "true"}, is_text)) {
        return 1;
    }
    return std::nullopt;
}

std::string bad_value(const Setting& setting, const std::string& given) {
    std::string sentence = setting.name;
    sentence += " is " + shown(given) + ", not " + valid_values(setting);
    if (!setting.range) {
        sentence += nearest_hint(
            given, std::vector<std::string>(setting.words.begin(), setting.words.end()));
    } else if (const auto nearest = nearest_value(setting, given)) {
        sentence += "; the nearest is " + std::to_string(*nearest);
    }
    return sentence + (*setting.fallback == '\0'
                           ? ". Ignoring it."
                           : ". Using " + std::string(setting.fallback) + '.');
}

bool is_valid(const Setting& setting, const std::string& given) {
    if (setting.range) return parse(setting, given).has_value();
    return setting.words.empty() || word_if_any(setting);
}

// Any unknown name with our prefix, and one with a slip in the prefix itself. OFA DAPL has many
// more variables than are in the table, so a likeness to one of its own means nothing.
bool is_misspelt(std::string_view name, const std::vector<std::string>& known) {
    constexpr std::size_t kMostSlips = 2;
    if (!name.starts_with('D') && !name.starts_with('d')) return false;
    if (std::ranges::find(known, name) != known.end()) return false;
    return name.starts_with(kOwnPrefix) || std::ranges::any_of(known, [&](const std::string& one) {
               return !one.starts_with(kOfaPrefix) && typing_distance(name, one) <= kMostSlips &&
                      (one.starts_with(kOwnPrefix) || name.starts_with("DAT_"));
           });
}

}  // namespace

// A set-user-ID program must ignore the variables, since some name libraries to load.
std::string text(const Setting& setting) {
    const char* value = ::secure_getenv(setting.name);
    return value != nullptr && *value != '\0' ? value : setting.fallback;
}

std::optional<std::uint64_t> number_if_any(const Setting& setting) {
    const auto value = parse(setting, text(setting));
    return value ? value : parse(setting, setting.fallback);
}

std::uint64_t number(const Setting& setting) { return number_if_any(setting).value_or(0); }

std::optional<std::size_t> word_if_any(const Setting& setting) {
    const std::string given = text(setting);
    for (std::size_t index = 0; index < setting.words.size(); ++index) {
        if (typing_distance(given, setting.words[index]) == 0) return index;
    }
    return std::nullopt;
}

std::string valid_values(const Setting& setting) {
    if (!setting.range) {
        std::string list;
        for (const char* word : setting.words) {
            list.append(list.empty()                   ? ""
                        : word == setting.words.back() ? " or "
                                                       : ", ")
                .append(word);
        }
        return list;
    }
    const Range& range = *setting.range;
    const std::string least = std::to_string(range.least);
    const std::string most = std::to_string(range.most);
    if (range.most == range.least + 1) return least + " or " + most;
    return (range.powers_of_two ? "a power of two from " : "a whole number from ") + least +
           " to " + most;
}

std::vector<std::string> mistakes() {
    if (::getauxval(AT_SECURE) != 0 || environ == nullptr) return {};
    std::vector<std::string> found;
    std::vector<std::string> known;
    for (const Setting* setting : kAll) {
        known.emplace_back(setting->name);
        const std::string given = text(*setting);
        if (!given.empty() && !is_valid(*setting, given)) {
            found.push_back(bad_value(*setting, given));
        }
    }
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view pair = *entry;
        const std::string_view name = pair.substr(0, pair.find('='));
        if (!is_misspelt(name, known)) continue;
        found.push_back(shown(name) + " is not a setting" + nearest_hint(name, known) +
                        ". 'dapple info --settings' lists them.");
    }
    return found;
}

}  // namespace dapple::settings
