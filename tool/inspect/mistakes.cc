#include "tool/inspect/mistakes.h"

#include <algorithm>

#include "base/log.h"
#include "dapl/adapter_choice.h"
#include "dapl/hooks/fault_rules.h"
#include "dapl/hooks/hooks.h"
#include "tool/support/trial.h"

namespace dapple::inspect {

std::string mistake_in(const settings::Setting& setting, const std::string& label,
                       const std::string& value) {
    if (&setting == &settings::kAdapter && std::ranges::count(built_in_names(), value) == 0) {
        return not_built_in(label, value);
    }
    if (&setting != &settings::kHooks && &setting != &settings::kFault) return {};
    // Apart, since the list may name somebody's library.
    const Trial trial = try_in_child([&] {
        if (&setting == &settings::kHooks) hooks::check_list(value);
        if (&setting == &settings::kFault) hooks::parse_fault_rules(value);
        return std::string();
    });
    return trial.result;
}

std::vector<std::string> mistakes() {
    std::vector<std::string> found = settings::mistakes();
    for (const settings::Setting* setting : settings::kAll) {
        const std::string value = settings::text(*setting);
        std::string mistake = value.empty() ? "" : mistake_in(*setting, setting->name, value);
        if (!mistake.empty()) found.push_back(std::move(mistake));
    }
    for (std::string& mistake : network_mistakes()) found.push_back(std::move(mistake));
    return found;
}

void report_mistakes() {
    for (const std::string& mistake : mistakes()) log_problem("%s", mistake.c_str());
}

}  // namespace dapple::inspect
