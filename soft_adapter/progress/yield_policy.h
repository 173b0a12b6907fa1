#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace dapple::soft {

// Has a poller give way: what it waits for is made by another thread, which may need this very
// core. It yields seldom while it has the core to itself, and soon once it finds that it has not.
class YieldPolicy {
public:
    // These two need the poller's lock.
    void start_over() noexcept { empty_polls_ = 0; }
    bool is_due() noexcept {
        if (++empty_polls_ < patience_.load(std::memory_order_relaxed)) return false;
        start_over();
        return true;
    }

    [[gnu::noinline]] void yield() noexcept {
        const Deadline start = Clock::now();
        ::sched_yield();
        const bool another_ran = Clock::now() - start > kLongestLoneYield;
        const std::uint32_t polls = patience_.load(std::memory_order_relaxed);
        patience_.store(std::clamp(another_ran ? polls / 4 : polls * 2, kFewestPolls, kMostPolls),
                        std::memory_order_relaxed);
    }

private:
    static constexpr std::uint32_t kFewestPolls = 16;
    static constexpr std::uint32_t kMostPolls = 2048;
    static constexpr std::chrono::microseconds kLongestLoneYield{4};

    std::uint32_t empty_polls_ = 0;
    std::atomic<std::uint32_t> patience_ = kMostPolls;  // relaxed: any recent value will do
};

}  // namespace dapple::soft
