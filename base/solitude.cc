#include "base/solitude.h"

#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/backoff.h"
#include "base/futex.h"

namespace dapple {
namespace {

constexpr std::chrono::milliseconds kLongestWaitForRest{10};

// Sequentially consistent: each side changes its own count and then reads the other's.
std::atomic<std::uint32_t> solitudes = 0;
std::atomic<std::uint32_t> resting_threads = 0;
std::atomic<std::uint32_t> service_threads = 0;

thread_local bool is_service_thread = false;

// The folder has a link for each thread, and two of its own. 0 if it cannot be told.
std::uint32_t count_threads() noexcept {
    struct stat folder {};
    return ::stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

void forget_other_threads() noexcept {
    solitudes = 0;
    resting_threads = 0;
    service_threads = is_service_thread ? 1 : 0;
}

[[gnu::constructor]] void forget_other_threads_in_children() {
    ::pthread_atfork(nullptr, nullptr, forget_other_threads);
}

}  // namespace

Solitude::ServiceThread::ServiceThread() noexcept {
    is_service_thread = true;
    ++service_threads;
}

Solitude::ServiceThread::~ServiceThread() { --service_threads; }

Solitude::Rest::Rest() noexcept { ++resting_threads; }

Solitude::Rest::~Rest() {
    for (;; ++resting_threads) {
        while (const std::uint32_t count = solitudes) futex_wait(solitudes, count, kNever);
        --resting_threads;
        if (solitudes == 0) return;
    }
}

Solitude::Solitude() noexcept {
    ++solitudes;
    const std::uint32_t own = is_service_thread ? 1 : 0;
    const Deadline deadline = Clock::now() + kLongestWaitForRest;
    std::uint32_t resting = resting_threads;
    for (Backoff backoff; resting + own < service_threads && Clock::now() < deadline;) {
        backoff.pause();
        resting = resting_threads;
    }
    // Those that were seen resting cannot have ended since.
    is_complete_ = count_threads() == resting + 1;
}

Solitude::~Solitude() {
    --solitudes;
    futex_wake_all(solitudes);
}

}  // namespace dapple
