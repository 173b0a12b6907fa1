#include "dapl/hooks/fault_rules.h"

#include <charconv>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/quoting.h"
#include "dapl/hooks/text.h"

namespace dapple::hooks {
namespace {

using Action = FaultRule::Action;

// SplitMix64's last step.
std::uint64_t scrambled(std::uint64_t bits) noexcept {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

[[noreturn]] void refuse(std::string_view word, std::string_view cause) {
    constexpr std::size_t kMostShown = 80;
    throw std::invalid_argument("DAPPLE_FAULT has " + quoted_text(word.substr(0, kMostShown)) +
                                ", which " + std::string(cause));
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
    if (!same_letters(text.substr(0, prefix.size()), prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

// Takes a number from the front of `text`.
template <typename Number>
std::optional<Number> take_number(std::string_view& text) {
    Number number{};
    const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{}) return std::nullopt;
    text = {stop, text.end()};
    return number;
}

std::bitset<kCallCount> parse_calls(std::string_view word) {
    std::string_view stem = word;
    if (!take_prefix(stem, "dat_")) take_prefix(stem, "dapple_");
    const bool is_prefix = stem.ends_with('*');
    if (is_prefix) stem.remove_suffix(1);
    if (same_letters(stem, "ia_openv")) stem = "ia_open";
    std::bitset<kCallCount> calls;
    for (std::size_t call = 0; call < kCallCount; ++call) {
        const std::string_view name = name_of(static_cast<CallId>(call));
        calls[call] = same_letters(is_prefix ? name.substr(0, stem.size()) : name, stem);
    }
    if (calls.none()) refuse(word, "names no DAT call. Give one such as lmr_create or ep_post_*");
    return calls;
}

std::chrono::microseconds parse_time(std::string_view word) {
    std::string_view unit = word;
    const double number = take_number<double>(unit).value_or(0);
    const double scale = unit == "us" ? 1 : unit == "ms" ? 1e3 : unit == "s" ? 1e6 : 0;
    const std::chrono::duration<double, std::micro> time(number * scale);
    if (time.count() >= 1 && time <= kLongestDelay) {
        return std::chrono::round<std::chrono::microseconds>(time);
    }
    refuse(word, "is not a time from 1us to 3600s. Give one such as 500us, 2ms or 1.5s");
}

std::uint64_t parse_count(std::string_view word, std::string_view value, std::uint64_t least) {
    const auto count = take_number<std::uint64_t>(value);
    if (count && *count >= least && value.empty()) return *count;
    refuse(word, "needs a whole number from " + std::to_string(least) + " up");
}

double parse_rate(std::string_view word, std::string_view value) {
    const double number = take_number<double>(value).value_or(-1);
    const double rate = value == "%" ? number / 100 : value.empty() ? number : -1;
    if (rate >= 0 && rate <= 1) return rate;
    refuse(word, "needs a rate from 0 to 1, or from 0% to 100%");
}

DAT_RETURN parse_status(std::string_view word, std::string_view value) {
    take_prefix(value, "DAT_");
    for (DAT_RETURN type = DAT_ABORT; type <= DAT_NOT_IMPLEMENTED; type += DAT_ABORT) {
        if (type > DAT_COMM_NOT_SUPPORTED) type = DAT_NOT_IMPLEMENTED;
        if (same_letters(status_text(type), "DAT_" + std::string(value))) {
            return DAT_CLASS_ERROR | type;
        }
    }
    refuse(word, "names no DAT error. Give one such as status=DAT_INVALID_STATE");
}

void parse_option(std::string_view word, FaultRule& rule) {
    std::string_view value = word;
    if (take_prefix(value, "at=")) {
        rule.at = parse_count(word, value, 1);
    } else if (take_prefix(value, "after=")) {
        rule.after = parse_count(word, value, 0);
    } else if (take_prefix(value, "rate=")) {
        rule.rate = parse_rate(word, value);
    } else if (rule.action == Action::fail && take_prefix(value, "status=")) {
        rule.status = parse_status(word, value);
    } else {
        refuse(word,
               "is not at=N, after=N, rate=R or, in a fail rule, status=NAME. "
               "Colons go within a rule, and commas between rules");
    }
}

FaultRule parse_rule(std::string_view text) {
    const std::vector<std::string_view> words = split(text, ':');
    FaultRule rule{};
    std::size_t options = 2;
    if (same_letters(words[0], "fail") && words.size() > 1) {
        rule = {.action = Action::fail,
                .calls = parse_calls(words[1]),
                .status = DAT_CLASS_ERROR | DAT_INSUFFICIENT_RESOURCES};
    } else if (same_letters(words[0], "delay") && words.size() > 1) {
        rule = {.action = Action::delay, .delay = parse_time(words[1])};
    } else if (same_letters(words[0], "break")) {
        rule = {.action = Action::break_connection};
        options = 1;
    } else {
        refuse(text, "is not fail:CALL, delay:TIME or break");
    }

    const auto key = [&](std::size_t index) {
        return words[index].substr(0, words[index].find('='));
    };
    for (std::size_t index = options; index < words.size(); ++index) {
        parse_option(words[index], rule);
        for (std::size_t earlier = options; earlier < index; ++earlier) {
            if (same_letters(key(earlier), key(index))) refuse(text, "gives an option twice");
        }
    }
    if (rule.at != 0 && rule.at <= rule.after) refuse(text, "can never act. Drop at or after");
    return rule;
}

}  // namespace

bool FaultRule::fires(std::uint64_t occasion, std::uint64_t seed) const noexcept {
    if (occasion <= after || (at != 0 && occasion != at)) return false;
    const std::uint64_t draw = scrambled(scrambled(seed) + occasion * 0x9e3779b97f4a7c15);
    return static_cast<double>(draw >> 11) * 0x1p-53 < rate;
}

std::vector<FaultRule> parse_fault_rules(std::string_view text) {
    if (text.size() > kMostFaultBytes) {
        throw std::invalid_argument("DAPPLE_FAULT is longer than " +
                                    std::to_string(kMostFaultBytes) + " bytes");
    }
    std::vector<FaultRule> rules;
    for (const std::string_view rule : split(text, ',')) {
        if (!rule.empty()) rules.push_back(parse_rule(rule));
    }
    if (rules.empty()) {
        throw std::invalid_argument(
            "the fault hook has nothing to do. Set DAPPLE_FAULT to rules such as "
            "fail:lmr_create:at=3, delay:2ms:rate=10% or break:at=100");
    }
    return rules;
}

}  // namespace dapple::hooks
