#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>

#include "base/clock.h"

namespace dapple {

// Sleeps while `word` holds `expected`, until woken or the deadline. False if a signal cut in.
// std::atomic::wait would serve if it had a time-out.
inline bool futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
                       Deadline deadline) noexcept {
    const timespec until = to_timespec(deadline.time_since_epoch());
    return ::syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                     deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno != EINTR;
}

inline void futex_wake_all(const std::atomic<std::uint32_t>& word) noexcept {
    ::syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace dapple
