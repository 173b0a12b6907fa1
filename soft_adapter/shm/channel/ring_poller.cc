#include "soft_adapter/shm/channel/ring_poller.h"

#include <utility>

// A channel closes only itself, so a loop here stays valid if it steps past one before polling it.
namespace dapple::soft::shm {

[[gnu::always_inline]] inline bool RingPoller::poll_one(Rings& channel) noexcept {
    polled_ = &channel;
    const bool was_busy = channel.protocol_.poll();
    if (polled_ == nullptr) [[unlikely]] {
        return false;
    }
    if (was_busy) channel.note_traffic();
    return true;
}

void RingPoller::poll() noexcept {
    for (auto next = active_.begin(); next != active_.end();) {
        Rings& channel = *next++;
        if (group_.is_spent()) [[unlikely]] {
            channel.resume_later();
        } else {
            poll_one(channel);
        }
    }
}

void RingPoller::catch_up() noexcept {
    for (auto next = active_.begin(); next != active_.end();) poll_one(*next++);
}

void RingPoller::serve(Rings& channel) noexcept {
    if (group_.will_be_polled()) {
        if (!channel.is_active()) active_.push_back(channel);
        set_watched(channel, true, {});
    }
    channel.is_summoned_ = true;
    if (!poll_one(channel)) return;
    channel.is_summoned_ = false;
    if (!channel.is_active()) start_rest(channel);
}

void RingPoller::remove(Rings& channel) noexcept {
    channel.active_hook_.unlink();
    channel.resting_hook_.unlink();
    if (polled_ == &channel) polled_ = nullptr;
}

void RingPoller::set_watched(Rings& channel, bool watched, Deadline now) noexcept {
    channel.busy_ = watched;
    channel.since_ = now;
    if (std::exchange(channel.watched_, watched) == watched) return;
    // Relaxed: cooling off covers the race with Channel::notify().
    channel.own_.watching.store(watched ? 1 : 0, std::memory_order_relaxed);
}

void RingPoller::review(Deadline now) noexcept {
    const bool will_be_polled = group_.will_be_polled();
    for (auto next = active_.begin(); next != active_.end();) {
        Rings& channel = *next++;
        if (channel.watched_ && std::exchange(channel.busy_, false)) channel.since_ = now;
        const bool is_idle = now - channel.since_ >= kCoolingTime;
        if (channel.watched_) {
            // The clock is read afresh, since the turn may have been long.
            if (is_idle || !will_be_polled) set_watched(channel, false, Clock::now());
        } else if (is_idle) {
            channel.active_hook_.unlink();
        }
        if (will_be_polled && channel.is_active()) continue;
        if (group_.is_spent()) {
            channel.resume_later();
        } else if (poll_one(channel) && !channel.is_active()) {
            start_rest(channel);
        }
    }
}

void RingPoller::start_rest(Rings& channel) noexcept {
    if (channel.resting_hook_.is_linked() || !channel.out.holds_pages()) return;
    // One that joins others must still rest for a whole period.
    channel.rest_tail_ = channel.out.tail() - (resting_.empty() ? 0 : 1);
    if (resting_.empty()) rest_timer_.start(kRestTime);
    resting_.push_back(channel);
}

void RingPoller::review_rests() noexcept {
    for (auto next = resting_.begin(); next != resting_.end();) {
        Rings& channel = *next++;
        // One that is active again starts over when it is left.
        if (!channel.is_active()) {
            const std::uint32_t tail = channel.out.tail();
            if (std::exchange(channel.rest_tail_, tail) != tail) continue;
            channel.rest();
        }
        channel.resting_hook_.unlink();
    }
    if (!resting_.empty()) rest_timer_.start(kRestTime);
}

}  // namespace dapple::soft::shm
