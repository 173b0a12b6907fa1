#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "base/clock.h"
#include "base/reactor.h"
#include "soft_adapter/progress/poll_group.h"

namespace dapple::soft {

class GroupTimer;

// An IA's group timers, under a leaf lock.
class GroupTimers : NonMovable {
public:
    explicit GroupTimers(Reactor& reactor)
        : watch_(
              reactor, alarm_.fd(), [this] { raise_due(); }, Watch::Locking::unlocked) {}

private:
    friend class GroupTimer;
    using Queue = std::multimap<Deadline, GroupTimer*>;

    void raise_due() noexcept;

    std::mutex mutex_;
    Queue queue_;
    QueueAlarm alarm_;
    Watch watch_;
};

// A timer for the data path. Its handler runs in a turn of its group, whose lock guards the timer.
// A handler may restart or destroy its own timer.
class GroupTimer : NonMovable {
public:
    GroupTimer(GroupTimers& timers, PollGroup& group, std::function<void()> handler);
    ~GroupTimer() { cancel(); }

    // Replaces any earlier start.
    void start(Clock::duration delay) noexcept;
    void cancel() noexcept;

    // For a timer that comes and goes with every burst, and so must not take the queue's lock each
    // time. The handler runs no later than that, unless it ceases to be wanted.
    void want_within(Clock::duration delay) noexcept;
    void cease_to_want() noexcept {
        is_wanted_.store(false, std::memory_order_relaxed);  // if seen late, the handler runs
    }

private:
    friend class GroupTimers;

    void unqueue() noexcept;

    GroupTimers& timers_;
    PollGroup::Task task_;
    std::atomic<bool> is_wanted_ = false;
    std::atomic<bool> is_queued_ = false;
    GroupTimers::Queue::node_type idle_node_;  // allocated ahead, so that starting cannot fail
    GroupTimers::Queue::iterator position_;    // valid while `idle_node_` is empty
};

}  // namespace dapple::soft
