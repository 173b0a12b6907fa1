// A libFuzzer target: scripts/fuzz //dapl/registry:dat_conf_fuzz SECONDS

#include <dat2/udat.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "dapl/registry/dat_conf.h"

namespace dapple::registry {
namespace {

void require(bool condition) {
    if (!condition) std::abort();
}

std::string field(const std::string& text) {
    std::string quoted = "\"";
    for (const char letter : text) {
        if (letter == '"' || letter == '\\') quoted += '\\';
        quoted += letter;
    }
    return quoted + "\" ";
}

std::string line_for(const ConfEntry& entry) {
    return field(entry.ia_name) + (entry.for_kernel ? 'k' : 'u') + std::to_string(entry.api.major) +
           '.' + std::to_string(entry.api.minor) +
           (entry.thread_safe ? " threadsafe" : " nonthreadsafe") +
           (entry.is_default ? " default " : " nondefault ") + field(entry.library) + "p.1.0 " +
           field(entry.instance_data) + field("");
}

void check(std::string_view text) {
    const DatConf conf = parse_dat_conf(text);
    for (const ConfEntry& entry : conf.entries) {
        require(!entry.ia_name.empty() && entry.ia_name.size() < DAT_NAME_MAX_LENGTH);
        const std::string line = line_for(entry);
        require(line.size() > kMaxConfLineBytes ||
                parse_dat_conf(line).entries == std::vector{entry});
    }
    for (const ConfProblem& problem : conf.problems) {
        require(std::ranges::all_of(problem.cause, [](char c) { return c >= ' ' && c <= '~'; }));
    }
}

}  // namespace
}  // namespace dapple::registry

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    dapple::registry::check({data, size});
    return 0;
}
