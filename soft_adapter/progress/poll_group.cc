#include "soft_adapter/progress/poll_group.h"

#include <algorithm>
#include <utility>

// The mutex of the active groups orders all changes to `due_` and `is_active_`, so they are
// relaxed, but for one look that takes no lock.
namespace dapple::soft {

void ActiveGroups::add(PollGroup& group) noexcept {
    // Release pairs with the acquire in activate().
    if (group.is_active_.exchange(true, std::memory_order_release)) return;
    PollGroup* next = first();
    if (next != nullptr) next->previous_active_ = &group;
    group.previous_active_ = nullptr;
    group.next_active_.store(next, std::memory_order_release);
    first_.store(&group, std::memory_order_release);
}

// Its link stays, for a reader that has got that far.
void ActiveGroups::remove(PollGroup& group) noexcept {
    if (!group.is_active_.exchange(false, std::memory_order_relaxed)) return;
    PollGroup* next = after(group);
    PollGroup* previous = group.previous_active_;
    if (next != nullptr) next->previous_active_ = previous;
    (previous != nullptr ? previous->next_active_ : first_).store(next, std::memory_order_release);
    group.due_.store(0, std::memory_order_relaxed);
    group.reserved_for_.store(nullptr, std::memory_order_relaxed);
}

void PollGroup::Task::raise_for_poll() noexcept {
    ActiveGroups& active = group_.active_;
    const bool is_urgent = active.reactor_.is_service_thread();
    const std::lock_guard lock(active.mutex_);
    if (!is_linked()) group_.tasks_.push_back(*this);
    group_.due_.fetch_or(is_urgent ? kTasks | kUrgentTasks : kTasks, std::memory_order_relaxed);
    active.add(group_);
}

void PollGroup::Task::raise() noexcept {
    raise_for_poll();
    const ActiveGroups& active = group_.active_;
    if (!active.is_attended() && !active.reactor_.is_service_thread()) active.reactor_.wake();
}

void PollGroup::Task::cancel() noexcept {
    const std::lock_guard lock(group_.active_.mutex_);
    if (is_linked()) group_.tasks_.erase(group_.tasks_.iterator_to(*this));
}

// Against the exchange in GracePeriod::is_over(): either that finds this group, or this acquires
// what was written before the grace period.
void PollGroup::mark_used() noexcept {
    is_used_ = true;
    next_used_ = active_.newly_used_.load(std::memory_order_relaxed);
    while (!active_.newly_used_.compare_exchange_weak(next_used_, this, std::memory_order_acq_rel,
                                                      std::memory_order_relaxed)) {
    }
}

void PollGroup::ask_for_turn() noexcept {
    const std::lock_guard lock(active_.mutex_);
    active_.add(*this);
    if ((due_.fetch_or(kTasks, std::memory_order_relaxed) & kTasks) != 0) return;
    if (!active_.is_attended()) active_.reactor_.wake();
}

void PollGroup::activate() noexcept {
    // Only our lock's holder clears it. Acquire: a group that another thread has just added may
    // have missed the reviews at the end of a lease, so the caller must then see that it has ended.
    if (is_active_.load(std::memory_order_acquire)) return;
    const std::lock_guard lock(active_.mutex_);
    active_.add(*this);
}

bool PollGroup::run_next_task() noexcept {
    std::unique_lock lock(active_.mutex_);
    if (tasks_.empty()) return false;
    const auto handler = tasks_.front().handler_;  // it outlives the task
    tasks_.pop_front();
    lock.unlock();
    handler();
    return true;
}

// A task that is raised again goes to the back, so a long copy lets the others by.
void PollGroup::do_what_is_due() noexcept {
    std::unique_lock lock(active_.mutex_);
    const std::uint8_t left = is_catching_up_ ? kReview : 0;
    const std::uint8_t due = due_.fetch_and(left, std::memory_order_relaxed) & ~left;
    std::size_t tasks = tasks_.size();
    lock.unlock();

    while (tasks != 0 && (is_catching_up_ || !is_spent()) && run_next_task()) --tasks;
    if ((due & kReview) != 0) {
        const Deadline now = Clock::now();
        for (const auto& poller : pollers_) {
            if (poller) poller->review(now);
        }
    }

    const bool relies_on_polls = std::ranges::any_of(
        pollers_, [](const auto& poller) { return poller && poller->is_active(); });
    lock.lock();
    if (!tasks_.empty()) {
        due_.fetch_or(kTasks, std::memory_order_relaxed);
        if (!active_.is_attended() && !active_.reactor_.is_service_thread())
            active_.reactor_.wake();
    } else if (!relies_on_polls) {
        active_.remove(*this);
    }
}

void PollGroup::tend() noexcept {
    begin_turn();
    do_what_is_due();
}

// The turn starts spent, since only what is in the rings is wanted.
void PollGroup::catch_up() noexcept {
    begin_turn();
    spent_ = kTurnBytes;
    is_catching_up_ = true;
    do_what_is_due();
    for (const auto& poller : pollers_) {
        if (poller) poller->catch_up();
    }
    is_catching_up_ = false;
}

}  // namespace dapple::soft
