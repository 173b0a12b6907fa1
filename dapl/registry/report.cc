#include "dapl/registry/report.h"

#include <set>

#include "base/log.h"
#include "base/process_wide.h"
#include "base/settings.h"

namespace dapple::registry {

void report_once(const std::string& problem) {
    static constinit ProcessWide<std::set<std::string>> reported;
    if (reported.lock()->insert(problem).second) log_problem("%s", problem.c_str());
}

void report_mistaken_settings() {
    for (const std::string& mistake : settings::mistakes()) report_once(mistake);
}

}  // namespace dapple::registry
