#include "soft_adapter/progress/grace_period.h"

#include <mutex>

namespace dapple::soft {

// Release pairs with the acquire in PollGroup::begin_turn().
GracePeriod::GracePeriod(ActiveGroups& groups) noexcept
    : groups_(groups), epoch_(groups.epoch_.fetch_add(1, std::memory_order_release) + 1) {}

// A thread that keeps polling will soon pass by itself, and is spared an interrupt.
bool GracePeriod::is_worth_a_look(PollGroup& group, PollGroup* own) noexcept {
    constexpr unsigned kTriesOfPatience = 32;
    return own != nullptr || !group.is_reserved_for_another() || ++tries_ > kTriesOfPatience;
}

bool GracePeriod::is_over(PollGroup* own) noexcept {
    const std::lock_guard lock(groups_.used_mutex_);
    bool all_passed = true;
    for (PollGroup** link = &groups_.first_used_; PollGroup* group = *link;) {
        // Acquire pairs with the release in PollGroup::begin_turn().
        const bool has_passed =
            group->epoch_seen_.load(std::memory_order_acquire) >= epoch_ ||
            (own != nullptr && group->domain().shares_domain_with(own->domain()));
        if (!has_passed && is_worth_a_look(*group, own) && group->domain().try_lock_as_guest()) {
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
