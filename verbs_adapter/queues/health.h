#pragma once

#include <atomic>

#include "base/reactor.h"

namespace dapple::verbs {

// What a queue pair's work queues have learned about it, on whichever thread learned it.
class Health : NonMovable {
public:
    // `review` runs on the service thread after each report.
    Health(Reactor& reactor, std::function<void()> review) : review_(reactor, std::move(review)) {}

    // Some work has failed, other than by a flush.
    void report_failure() noexcept { report(failed_); }
    // The device flushes or refuses work. On iWARP an orderly close by the peer does that too.
    void report_halt() noexcept { report(halted_); }
    void report_progress() noexcept { review_.raise(); }

    // Relaxed: the flags guard no other data, and raising the review carries them to it.
    bool failed() const noexcept { return failed_.load(std::memory_order_relaxed); }
    bool halted() const noexcept { return halted_.load(std::memory_order_relaxed); }

    // For a new hardware queue pair, once nothing can report on the old one.
    void forget() noexcept {
        failed_.store(false, std::memory_order_relaxed);
        halted_.store(false, std::memory_order_relaxed);
    }

private:
    void report(std::atomic<bool>& flag) noexcept {
        if (!flag.exchange(true, std::memory_order_relaxed)) review_.raise();
    }

    std::atomic<bool> failed_ = false;
    std::atomic<bool> halted_ = false;
    DeferredWork review_;
};

}  // namespace dapple::verbs
