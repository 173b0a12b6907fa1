#include "test/limits/usage.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "test/api/fixture.h"

namespace dapple::test {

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
