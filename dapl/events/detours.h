#pragma once

#include <atomic>
#include <cstdint>

namespace dapple {

// Every reason why a dequeue cannot simply pop the ring, in one word, so that it tests them at
// once.
class Detours {
public:
    using Reason = std::uint32_t;
    static constexpr Reason kCompletionQueue = 1;
    static constexpr Reason kBothSources = 2;  // it has that, and takes software events too
    static constexpr Reason kHeldEvents = 4;   // some wait for room in the ring
    static constexpr Reason kCno = 8;
    static constexpr Reason kWaiter = 16;

    // Relaxed: a hint. Whatever it leads to is settled by that thing's own lock or atomics.
    std::uint32_t all() const noexcept { return reasons_.load(std::memory_order_relaxed); }
    bool has(Reason reason) const noexcept { return (all() & reason) != 0; }

    // The rest are sequentially consistent, so that kWaiter works as a lock on the waiter's state.
    // False if it was there already.
    bool add(Reason reason) noexcept { return (reasons_.fetch_or(reason) & reason) == 0; }
    void remove(Reason reason) noexcept { reasons_.fetch_and(~reason); }
    bool is_clear_of(Reason reason) const noexcept { return (reasons_.load() & reason) == 0; }

private:
    std::atomic<std::uint32_t> reasons_ = 0;
};

}  // namespace dapple
