#include "soft_adapter/progress/group_timer.h"

#include <utility>

// The two flags are sequentially consistent: either want_within() sees that the timer has left the
// queue, or raise_due() sees that it is wanted.
namespace dapple::soft {

void GroupTimers::raise_due() noexcept {
    alarm_.acknowledge();
    const std::lock_guard lock(mutex_);
    const Deadline now = Clock::now();
    while (!queue_.empty() && queue_.begin()->first <= now) {
        GroupTimer& timer = *queue_.begin()->second;
        timer.unqueue();
        if (timer.is_wanted_.load()) timer.task_.raise();
    }
    alarm_.rearm(first_deadline(queue_));
}

GroupTimer::GroupTimer(GroupTimers& timers, PollGroup& group, std::function<void()> handler)
    : timers_(timers), task_(group, std::move(handler)) {
    GroupTimers::Queue nursery;
    idle_node_ = nursery.extract(nursery.emplace(kNever, this));
}

void GroupTimer::unqueue() noexcept {
    if (idle_node_.empty()) {
        idle_node_ = timers_.queue_.extract(position_);
        timers_.alarm_.on_cancelled(idle_node_.key(), first_deadline(timers_.queue_));
    }
    is_queued_.store(false);
}

void GroupTimer::start(Clock::duration delay) noexcept {
    const Deadline due = Clock::now() + delay;
    const std::lock_guard lock(timers_.mutex_);
    unqueue();
    task_.cancel();
    idle_node_.key() = due;
    position_ = timers_.queue_.insert(std::exchange(idle_node_, {}));
    is_queued_.store(true);
    is_wanted_.store(true);
    timers_.alarm_.on_added(due);
}

void GroupTimer::cancel() noexcept {
    const std::lock_guard lock(timers_.mutex_);
    unqueue();
    task_.cancel();
}

void GroupTimer::want_within(Clock::duration delay) noexcept {
    is_wanted_.store(true);
    if (!is_queued_.load()) start(delay);
}

}  // namespace dapple::soft
