#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/clock.h"

namespace dapple::bench {

using Seconds = std::chrono::duration<double>;

struct Duration {
    double seconds = 0.25;
    std::uint64_t iterations = 0;  // if not 0, exactly this many, however long they take
};

struct Timing {
    std::uint64_t iterations;
    Seconds elapsed;

    double per_second() const { return static_cast<double>(iterations) / elapsed.count(); }
};

// Does some work a given number of times, and says how long that took.
using Batch = std::function<Seconds(std::uint64_t iterations)>;

// Warms up for about a tenth of the duration, then times one batch.
Timing measure(const Duration& duration, const Batch& batch);

template <typename Work>
Seconds time_of(Work work) {
    const auto start = Clock::now();
    work();
    return Clock::now() - start;
}

// The time of every turn of a loop, at the cost of one reading of the clock each.
class Laps {
public:
    // Makes room for the laps, so that none of them allocates or takes a page fault.
    void start(std::uint64_t laps) {
        laps_.assign(laps, {});
        next_ = laps_.data();
        start_ = last_ = Clock::now();
    }
    void lap() noexcept {
        const auto now = Clock::now();
        *next_++ = now - last_;
        last_ = now;
    }

    Seconds total() const noexcept { return last_ - start_; }
    // The shortest lap that at least `fraction` of them do not exceed. Reorders the laps.
    Seconds percentile(double fraction);

private:
    std::vector<Clock::duration> laps_;
    Clock::duration* next_ = nullptr;
    Clock::time_point start_;
    Clock::time_point last_;
};

// Keeps the calling thread, and those that it starts, on the CPU at `index` in a list that wraps
// round. An empty list pins nothing.
void pin(const std::vector<unsigned>& cpus, std::size_t index);

}  // namespace dapple::bench
