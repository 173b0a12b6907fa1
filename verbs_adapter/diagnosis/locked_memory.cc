#include "verbs_adapter/diagnosis/locked_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

namespace dapple::verbs {
namespace {

// Root in a container often lacks CAP_IPC_LOCK, and in a user namespace only seems to have it. So
// this asks the kernel, for pages that cannot be touched and thus take no memory.
bool may_lock_more_than(std::uint64_t limit) noexcept {
    const std::size_t size = limit + ::sysconf(_SC_PAGESIZE);
    void* pages = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (pages == MAP_FAILED) return errno != EAGAIN && errno != EPERM;
    ::munmap(pages, size);
    return true;
}

}  // namespace

std::optional<std::uint64_t> lock_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
        may_lock_more_than(limit.rlim_cur)) {
        return std::nullopt;
    }
    return limit.rlim_cur;
}

std::string lock_limit_advice(std::uint64_t limit) {
    return "this process may lock only " + std::to_string(limit / 1024) +
           " KiB. Raise the limit with 'ulimit -l unlimited', memlock in "
           "/etc/security/limits.conf, or LimitMEMLOCK for a service.";
}

}  // namespace dapple::verbs
