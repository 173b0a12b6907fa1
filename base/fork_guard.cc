#include "base/fork_guard.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/backoff.h"
#include "base/futex.h"

namespace dapple {
namespace {

// Either side may hold a lock that the other needs, such as one that the program takes in its own
// fork handler. So each gives up in the end, the one that may be holding up a fork first.
constexpr std::chrono::seconds kLongestWaitForFork{1};
constexpr std::chrono::seconds kLongestWaitForGuards{10};

// Sequentially consistent: each side raises its own count and then reads the other's.
std::atomic<std::uint32_t> guarded_threads = 0;
std::atomic<std::uint32_t> forking_threads = 0;

// A fork counts as one, so that the program's fork handlers may call DAT.
thread_local unsigned guard_depth = 0;

// A provider or a signal handler may fork inside a guard. It would be waiting for itself.
void prepare_fork() noexcept {
    if (guard_depth++ != 0) return;
    ++forking_threads;
    wait_until(kLongestWaitForGuards, [] { return guarded_threads == 0; });
}

void resume_parent() noexcept {
    if (guard_depth == 1) {
        --forking_threads;
        futex_wake_all(forking_threads);
    }
    --guard_depth;
}

void resume_child() noexcept {
    forking_threads = 0;
    guarded_threads = --guard_depth != 0 ? 1 : 0;
}

// At load time, since a fork that has begun ignores later handlers.
[[gnu::constructor]] void hold_up_forks() {
    ::pthread_atfork(prepare_fork, resume_parent, resume_child);
}

}  // namespace

void ForkGuard::enter() noexcept {
    if (guard_depth++ != 0) return;
    ++guarded_threads;
    if (forking_threads == 0) return;

    const Deadline deadline = Clock::now() + kLongestWaitForFork;
    for (std::uint32_t forks = 0; (forks = forking_threads) != 0 && Clock::now() < deadline;) {
        --guarded_threads;
        futex_wait(forking_threads, forks, deadline);
        ++guarded_threads;
    }
}

void ForkGuard::leave() noexcept {
    if (guard_depth == 1) --guarded_threads;
    --guard_depth;
}

}  // namespace dapple
