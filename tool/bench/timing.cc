#include "tool/bench/timing.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "base/fd.h"

namespace dapple::bench {

Timing measure(const Duration& duration, const Batch& batch) {
    const auto run = [&](std::uint64_t iterations) {
        return Timing{iterations, batch(iterations)};
    };
    if (duration.iterations != 0) {
        run((duration.iterations + 9) / 10);
        return run(duration.iterations);
    }
    // Doubling batches warm up and find the pace. A cold start makes that look slower than it is,
    // and then the batch that was meant to count ends early and gives a better estimate.
    Timing timing = run(1);
    while (timing.elapsed.count() < duration.seconds / 20) timing = run(2 * timing.iterations);
    do {
        timing = run(static_cast<std::uint64_t>(std::ceil(timing.per_second() * duration.seconds)));
    } while (timing.elapsed.count() < duration.seconds / 2);
    return timing;
}

Seconds Laps::percentile(double fraction) {
    const double rank = std::ceil(fraction * static_cast<double>(laps_.size()));
    const auto lap = laps_.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
    std::ranges::nth_element(laps_, lap);
    return *lap;
}

void pin(const std::vector<unsigned>& cpus, std::size_t index) {
    if (cpus.empty()) return;
    const unsigned cpu = cpus[index % cpus.size()];
    const std::string action = "pinning to CPU " + std::to_string(cpu);
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    checked(::sched_setaffinity(0, sizeof set, &set), action.c_str());
}

}  // namespace dapple::bench
