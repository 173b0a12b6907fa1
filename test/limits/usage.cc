#include "test/limits/usage.h"

#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

std::size_t entries_in(const char* path) {
    DIR* folder = opendir(path);
    REQUIRE(folder != nullptr);
    std::size_t count = 0;
    while (readdir(folder) != nullptr) ++count;
    closedir(folder);
    return count;
}

}  // namespace

Holdings Holdings::now() {
    std::size_t shared = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string range, access, rest; maps >> range >> access && std::getline(maps, rest);) {
        if (access.ends_with('s')) ++shared;
    }
    maps.close();
    return {entries_in("/proc/self/fd"), entries_in("/proc/self/task"), shared};
}

std::size_t resident_bytes() {
    std::size_t pages = 0;
    std::size_t resident = 0;
    REQUIRE((std::ifstream("/proc/self/statm") >> pages >> resident).good());
    return resident * getpagesize();
}

std::size_t allow_all_descriptors() {
    rlimit limit{};
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    return limit.rlim_cur;
}

}  // namespace dapple::test
