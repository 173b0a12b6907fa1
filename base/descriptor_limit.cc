#include "base/descriptor_limit.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

#include "base/process_name.h"
#include "base/repeats.h"
#include "base/settings.h"

namespace dapple {
namespace {

// A process with no more than these is left as it is.
constexpr std::size_t kFewDescriptors = 256;
// Kept free below the soft limit, for descriptors that the kernel puts there itself.
constexpr rlim_t kHeadroom = 256;

// Relaxed: neither guards anything.
std::atomic<bool> may_make_room = false;
std::atomic<std::size_t> demands = 0;

// By doubling and not to the hard limit: children inherit it, and some close every number below it.
void raise_limit_above(int fd) noexcept {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    const rlim_t wanted = std::min(std::bit_ceil(fd + kHeadroom), limit.rlim_max);
    if (wanted <= limit.rlim_cur) return;
    limit.rlim_cur = wanted;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

// An EP takes a socket, and may take one more to watch its peer's process or its EVD. An MPI makes
// up to two connections to each rank.
std::size_t limit_needed(rlim_t soft_limit) noexcept {
    const std::size_t for_eps = 2 * demands.load(std::memory_order_relaxed);
    const std::size_t for_ranks = 3 * std::size_t{job_size().value_or(0)};
    return std::bit_ceil(std::max(kFewDescriptors + std::max(for_eps, for_ranks), 2 * soft_limit));
}

}  // namespace

void read_descriptor_settings() {
    may_make_room.store(settings::number(settings::kRaiseFileLimit) != 0,
                        std::memory_order_relaxed);
}

int copy_out_of_the_way(int fd) noexcept {
    if (lasting_descriptors.load(std::memory_order_relaxed) < kFewDescriptors ||
        !may_make_room.load(std::memory_order_relaxed)) {
        return -1;
    }
    raise_limit_above(std::max(fd, FD_SETSIZE));
    if (fd >= FD_SETSIZE) return -1;
    const int copy = ::fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
    if (copy >= 0) raise_limit_above(copy);
    return copy;
}

DescriptorDemand::DescriptorDemand() noexcept { demands.fetch_add(1, std::memory_order_relaxed); }
DescriptorDemand::~DescriptorDemand() { demands.fetch_sub(1, std::memory_order_relaxed); }

void report_descriptor_shortage(const char* failure) noexcept {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const std::size_t needed = limit_needed(limit.rlim_cur);
    std::array<char, 512> line{};
    std::snprintf(line.data(), line.size(),
                  "%s: all %zu descriptors are in use; raise the limit on open files with "
                  "'ulimit -n %zu' or more%s",
                  failure, static_cast<std::size_t>(limit.rlim_cur), needed,
                  needed <= limit.rlim_max
                      ? ""
                      : ". That is above the hard limit, which an administrator sets: nofile in "
                        "limits.conf, LimitNOFILE for a batch system's daemon, or --ulimit nofile "
                        "for a container");
    log_counted({.kind = "calls or connections found no free descriptor"}, line.data());
}

}  // namespace dapple
