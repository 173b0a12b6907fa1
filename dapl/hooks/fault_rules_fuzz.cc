// A libFuzzer target: scripts/fuzz //dapl/hooks:fault_rules_fuzz SECONDS

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "base/json.h"
#include "dapl/hooks/fault_rules.h"
#include "dapl/hooks/text.h"

namespace dapple::hooks {
namespace {

void require(bool condition) {
    if (!condition) std::abort();
}

bool is_printable(std::string_view text) {
    return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

void check(const FaultRule& rule) {
    const bool fails = rule.action == FaultRule::Action::fail;
    require(rule.calls.any() == fails && (DAT_GET_TYPE(rule.status) != DAT_SUCCESS) == fails);
    require((rule.delay.count() > 0) == (rule.action == FaultRule::Action::delay));
    require(rule.delay <= kLongestDelay && rule.rate >= 0 && rule.rate <= 1);
    require(!rule.fires(rule.after, 1));
    if (rule.at != 0 && rule.rate == 1) require(rule.fires(rule.at, 1));
}

void check(std::string_view text) {
    require(is_printable(json_string(text)));
    try {
        for (const FaultRule& rule : parse_fault_rules(text)) check(rule);
    } catch (const std::invalid_argument& refusal) {
        require(is_printable(refusal.what()));
    }
}

}  // namespace
}  // namespace dapple::hooks

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    dapple::hooks::check({data, size});
    return 0;
}
