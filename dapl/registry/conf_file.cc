#include "dapl/registry/conf_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <system_error>
#include <utility>

#include "base/fd.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "dapl/registry/report.h"

namespace dapple::registry {
namespace {

// Where packages of OFA DAPL keep the file. The first of these that exists is the main one.
constexpr std::array kUsualPaths = {
    "/etc/dat.conf",       // Debian, SUSE and OFED
    "/etc/rdma/dat.conf",  // Fedora, and Enterprise Linux from 6
};
constexpr const char* kEnterpriseLinux5Path = "/etc/ofed/dat.conf";
// Enterprise Linux builds DAT 1.2 with a file of its own: from 6, and in 5.
constexpr std::array kDat1Paths = {"/etc/rdma/compat-dapl/dat.conf",
                                   "/etc/ofed/compat-dapl/dat.conf"};

// Sites link one path to another, so that every library finds the same file.
class SeenFiles {
public:
    // False if there is no such file, or if another path has led to it.
    bool add(const char* path) {
        struct stat status {};
        if (::access(path, F_OK) != 0 || ::stat(path, &status) != 0) return false;
        const std::pair id{status.st_dev, status.st_ino};
        if (std::ranges::count(ids_, id) != 0) return false;
        ids_.push_back(id);
        return true;
    }

private:
    std::vector<std::pair<dev_t, ino_t>> ids_;
};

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

std::vector<ConfPath> find_conf_files() {
    if (std::string chosen = settings::text(settings::kConfFile); !chosen.empty()) {
        return {{.path = std::move(chosen), .is_main = true}};
    }
    SeenFiles seen;
    std::vector<ConfPath> files;
    for (const char* path : kUsualPaths) {
        if (seen.add(path)) files.push_back({.path = path, .is_main = files.empty()});
    }
    const bool has_main = !files.empty();
    if (seen.add(kEnterpriseLinux5Path)) files.push_back({.path = kEnterpriseLinux5Path});

    // These are found last, so that a file which both versions reach is for both. They go right
    // after the main file, since they are what the site wrote for DAT 1.2 programs.
    auto place = files.begin() + (has_main ? 1 : 0);
    for (const char* path : kDat1Paths) {
        if (seen.add(path)) place = files.insert(place, {.path = path, .dat1_only = true}) + 1;
    }
    return files;
}

ConfFile load_conf_file(const ConfPath& where) {
    ConfFile file{where, {}, {}};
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

std::vector<ConfEntry> read_conf_file(const ConfPath& where) {
    ConfFile file = load_conf_file(where);
    for (const std::string& problem : file.problems) caution_once(problem);
    return std::move(file.entries);
}

}  // namespace dapple::registry
