#include "dapl/registry/report.h"

#include <set>

#include "base/log.h"
#include "base/process_wide.h"
#include "base/settings.h"

namespace dapple::registry {

namespace {

// The registry may have something to say before any IA opens.
template <auto kLog>
void log_once(const std::string& problem) {
    static constinit ProcessWide<std::set<std::string>> reported;
    if (!reported.lock()->insert(problem).second) return;
    read_log_settings();
    kLog("%s", problem.c_str());
}

}  // namespace

void report_once(const std::string& problem) { log_once<log_problem>(problem); }
void caution_once(const std::string& problem) { log_once<log_caution>(problem); }

void report_mistaken_settings() {
    for (const std::string& mistake : settings::mistakes()) caution_once(mistake);
}

}  // namespace dapple::registry
