#include "soft_adapter/revocation.h"

#include "base/membarrier.h"

namespace dapple::soft {

Revocation::Revocation(Engine& engine, RemoteKey key, bool own_group_only) noexcept
    : engine_(engine), key_(key) {
    if (!own_group_only) grace_.emplace(engine.scheduler().groups());
    // A peer's access to a mapped region runs no fence of its own.
    if (engine.keys().serial_of(key) != KeyView::kUnmapped) fence_other_processes();
}

Revocation::Progress Revocation::advance(PollGroup* own) noexcept {
    if (grace_ && !grace_->is_over(own)) return Progress::pending;
    grace_.reset();
    const auto awaited = copies_seen_at_ ? Clock::now() - *copies_seen_at_ : Clock::duration{};
    if (engine_.have_peers_copies_ended(key_, awaited)) return Progress::done;
    if (!copies_seen_at_) copies_seen_at_ = Clock::now();
    return awaited < kPatienceWithCopies ? Progress::pending : Progress::in_doubt;
}

}  // namespace dapple::soft
