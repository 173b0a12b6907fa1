#include "soft_adapter/progress.h"

#include <algorithm>

namespace dapple::soft {

Progress::Progress(Reactor& reactor, const Transports& transports)
    : transports_(transports), alarm_watch_(reactor, alarm_.fd(), [this] { on_alarm(); }) {}

void Progress::review() noexcept {
    const Deadline now = Clock::now();
    if (!attended_) {
        if (now - std::exchange(last_review_, now) > kBurstTime) return;
        attended_since_ = renew_at_ = now;
        set_attended(true);
    }
    renew(now);
    if (polls_ % kPollsPerSweep == 0) sweep(now);
}

void Progress::renew(Deadline now) noexcept {
    if (now < renew_at_) return;
    const auto lease =
        std::clamp<Clock::duration>((now - attended_since_) / 2, kShortestLease, kLongestLease);
    renew_at_ = now + lease / 2;
    lease_ends_ = now + lease;
    alarm_.set(lease_ends_);
}

// The alarm stays set, for the sweeps that are still due.
void Progress::hand_over() noexcept {
    if (attended_) set_attended(false);
}

void Progress::set_attended(bool attended) noexcept {
    attended_ = attended;
    last_review_ = {};
    for (const auto& transport : transports_) transport->set_attended(attended);
}

bool Progress::sweep(Deadline now) noexcept {
    bool more = false;
    for (const auto& transport : transports_) more |= transport->sweep(now);
    return more;
}

void Progress::on_alarm() noexcept {
    alarm_.acknowledge();
    const Deadline now = Clock::now();
    if (attended_ && now < lease_ends_) return;  // renewed while we waited for the mutex
    hand_over();
    if (sweep(now)) alarm_.set(now + kShortestLease);
}

}  // namespace dapple::soft
