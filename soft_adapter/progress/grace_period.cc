#include "soft_adapter/progress/grace_period.h"

#include <mutex>
#include <utility>

namespace dapple::soft {

// Release pairs with the acquire in PollGroup::begin_turn().
GracePeriod::GracePeriod(ActiveGroups& groups) noexcept
    : groups_(groups), epoch_(groups.epoch_.fetch_add(1, std::memory_order_release) + 1) {}

// A thread that keeps polling will soon pass by itself, and is spared an interrupt. A lock that is
// seldom free may be busy with another group, whose thread will help this one if asked.
bool GracePeriod::try_to_lock(PollGroup& group, bool is_in_a_hurry) const noexcept {
    const bool is_overdue = tries_ > kTriesOfPatience;
    if (!is_in_a_hurry && !is_overdue && group.is_reserved_for_another()) return false;
    if (group.domain().try_lock_as_guest()) return true;
    if (is_in_a_hurry || is_overdue) group.ask_for_turn();
    return false;
}

bool GracePeriod::is_over(PollGroup* own) noexcept {
    const std::unique_lock lock(groups_.used_mutex_, std::try_to_lock);
    if (!lock) return false;
    ++tries_;
    // See PollGroup::mark_used().
    PollGroup* fresh = groups_.newly_used_.exchange(nullptr, std::memory_order_acq_rel);
    while (PollGroup* group = fresh) {
        fresh = std::exchange(group->next_used_, std::exchange(groups_.first_used_, group));
    }

    bool all_passed = true;
    for (PollGroup** link = &groups_.first_used_; PollGroup* group = *link;) {
        // Acquire pairs with the release in PollGroup::begin_turn().
        const bool has_passed =
            group->epoch_seen_.load(std::memory_order_acquire) >= epoch_ ||
            (own != nullptr && group->domain().shares_domain_with(own->domain()));
        if (!has_passed && try_to_lock(*group, own != nullptr)) {
            group->is_used_ = false;
            *link = group->next_used_;
            group->domain().unlock();
        } else {
            all_passed &= has_passed;
            link = &group->next_used_;
        }
    }
    return all_passed;
}

}  // namespace dapple::soft
