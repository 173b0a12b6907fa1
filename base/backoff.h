#pragma once

#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpu.h"

namespace dapple {

// Paces a wait for something that nobody will signal: spins, then yields, then naps.
class Backoff {
public:
    void pause() noexcept {
        if (turns_ < kSpins) {
            cpu_relax();
        } else if (turns_ < kSpins + kYields) {
            ::sched_yield();
        } else {
            ::usleep(kNapMicroseconds);
            return;
        }
        ++turns_;
    }

private:
    static constexpr unsigned kSpins = 64;
    static constexpr unsigned kYields = 16;
    static constexpr unsigned kNapMicroseconds = 50;

    unsigned turns_ = 0;
};

// Waits in that way until `is_done` says so, or for that long.
template <typename IsDone>
void wait_until(Clock::duration longest, const IsDone& is_done) {
    const Deadline deadline = Clock::now() + longest;
    for (Backoff backoff; !is_done() && Clock::now() < deadline;) backoff.pause();
}

}  // namespace dapple
