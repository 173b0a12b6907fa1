#pragma once

#include <dat2/dat_ib_extensions.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace dapple {

// The counters of the InfiniBand extensions. Adding is a plain load and store, so it costs the data
// path next to nothing, and threads that count on one object at the same moment may lose counts.
template <typename Name, Name kCount>
class Counters {
public:
    void add(Name name, std::uint64_t amount = 1) noexcept {
        auto& value = values_[name];
#if defined(__x86_64__)
        // The compiler will not fold an atomic load and store into one unlocked instruction.
        asm("addq %1, %0" : "+m"(value) : "er"(amount) : "cc");
#else
        // Relaxed: a statistic, which orders nothing.
        value.store(value.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
#endif
    }

    // The counter of an operation's bytes follows the counter of the operation.
    void add_transfer(Name name, std::uint64_t bytes) noexcept {
        add(name);
        add(static_cast<Name>(name + 1), bytes);
    }

    std::span<std::atomic<std::uint64_t>> values() noexcept { return values_; }

private:
    std::array<std::atomic<std::uint64_t>, kCount> values_{};
};

using IaCounters = Counters<DAT_IA_COUNTERS, DCNT_IA_ALL_COUNTERS>;
using EpCounters = Counters<DAT_EP_COUNTERS, DCNT_EP_ALL_COUNTERS>;
using EvdCounters = Counters<DAT_EVD_COUNTERS, DCNT_EVD_ALL_COUNTERS>;

}  // namespace dapple
