#include "test/stopped_clock.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <optional>

namespace {

thread_local std::optional<timespec> stopped_at;

}  // namespace

extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock,
                                                            timespec* time) noexcept {
    if (clock != CLOCK_MONOTONIC || !stopped_at) {
        return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
    }
    *time = *stopped_at;
    return 0;
}

namespace dapple::test {

StoppedClock::StoppedClock() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC, &now);
    now.tv_sec += 3600;
    stopped_at = now;
}

StoppedClock::~StoppedClock() { stopped_at.reset(); }

void poll_until_trusted(DAT_EVD_HANDLE evd) {
    const StoppedClock stopped;
    DAT_EVENT event;
    for (int i = 0; i < 1000; ++i) dat_evd_dequeue(evd, &event);
}

}  // namespace dapple::test
