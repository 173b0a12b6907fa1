#include "dapl/registry/report.h"

#include <mutex>
#include <set>

#include "base/log.h"
#include "base/settings.h"

namespace dapple::registry {

void report_once(const std::string& problem) {
    // Never destroyed: another thread may be here while the process exits.
    static auto& mutex = *new std::mutex;
    static auto& reported = *new std::set<std::string>;

    const std::lock_guard lock(mutex);
    if (reported.insert(problem).second) log_problem("%s", problem.c_str());
}

void report_mistaken_settings() {
    for (const std::string& mistake : settings::mistakes()) report_once(mistake);
}

}  // namespace dapple::registry
