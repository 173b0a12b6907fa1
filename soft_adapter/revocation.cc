#include "soft_adapter/revocation.h"

namespace dapple::soft {

Revocation::Revocation(Engine& engine, RemoteKey key, bool own_group_only) noexcept
    : engine_(engine),
      key_(key),
      // Release pairs with the acquire in PollGroup::begin_turn(), for the suspension. Acquire, so
      // that a group which is made later than we look starts behind it.
      epoch_(engine.scheduler().active_.epoch_.fetch_add(1, std::memory_order_acq_rel) + 1),
      next_(own_group_only ? nullptr : engine.scheduler().newest_group()) {}

bool Revocation::has_passed(PollGroup& group, PollGroup* own) noexcept {
    // Acquire pairs with the release in PollGroup::begin_turn().
    if (group.epoch_seen_.load(std::memory_order_acquire) >= epoch_) return true;
    if (own != nullptr && group.domain().shares_domain_with(own->domain())) return true;
    // A thread that keeps polling will pass by itself, and is spared an interrupt.
    constexpr unsigned kTriesOfPatience = 32;
    if (own == nullptr && Scheduler::is_reserved_for_another(group) &&
        ++tries_ < kTriesOfPatience) {
        return false;
    }
    if (!group.domain().try_lock_as_guest()) return false;
    group.domain().unlock();
    return true;
}

Revocation::Progress Revocation::advance(PollGroup* own) noexcept {
    for (; next_ != nullptr; next_ = next_->older_) {
        if (!has_passed(*next_, own)) return Progress::pending;
    }
    if (engine_.have_peers_copies_ended(key_)) return Progress::done;
    if (!give_up_) give_up_ = Clock::now() + kPatienceWithCopies;
    return Clock::now() < *give_up_ ? Progress::pending : Progress::in_doubt;
}

}  // namespace dapple::soft
