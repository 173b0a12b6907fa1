#include "dapl/registry/conf_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>
#include <system_error>

#include "base/fd.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "dapl/registry/report.h"

namespace dapple::registry {
namespace {

std::string conf_path() {
    if (std::string chosen = settings::text(settings::kConfFile); !chosen.empty()) return chosen;
    for (const char* path : {"/etc/dat.conf", "/etc/rdma/dat.conf"}) {
        if (::access(path, F_OK) == 0) return path;
    }
    return {};
}

// Stops just past the parser's limit and never waits, whatever kind of file it is given.
std::string read_text(const char* path) {
    const Fd file(checked(::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), "open"));
    std::string text;
    std::array<char, 4096> block;
    while (text.size() <= kMaxConfBytes) {
        const ssize_t size = checked(::read(file.get(), block.data(), block.size()), "read");
        if (size == 0) break;
        text.append(block.data(), size);
    }
    return text;
}

std::vector<std::string> problems_of(const std::string& file, const DatConf& conf) {
    std::vector<std::string> problems;
    for (const auto& [line, cause] : conf.problems) {
        std::string& problem = problems.emplace_back(file);
        problem +=
            line == 0 ? " is ignored: " : ", line " + std::to_string(line) + ", is skipped: ";
        problem += cause;
    }
    if (conf.unlisted_problems != 0) {
        problems.push_back(
            file + ": further bad lines skipped: " + std::to_string(conf.unlisted_problems));
    }
    return problems;
}

}  // namespace

ConfFile load_conf_file() {
    ConfFile file{.path = conf_path()};
    if (file.path.empty()) return file;
    try {
        DatConf conf = parse_dat_conf(read_text(file.path.c_str()));
        file.problems = problems_of(quoted_text(file.path), conf);
        file.entries = std::move(conf.entries);
    } catch (const std::system_error& error) {
        file.problems = {"cannot read " + quoted_text(file.path) + ": " + error.code().message() +
                         ". Point DAT_OVERRIDE at a readable dat.conf"};
    }
    return file;
}

std::vector<ConfEntry> read_conf_file() {
    ConfFile file = load_conf_file();
    for (const std::string& problem : file.problems) report_once(problem);
    return std::move(file.entries);
}

}  // namespace dapple::registry
