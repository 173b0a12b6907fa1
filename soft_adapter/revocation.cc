#include "soft_adapter/revocation.h"

namespace dapple::soft {

Revocation::Revocation(Engine& engine, RemoteKey key, bool own_group_only) noexcept
    : engine_(engine), key_(key) {
    if (!own_group_only) grace_.emplace(engine.scheduler().groups());
}

Revocation::Progress Revocation::advance(PollGroup* own) noexcept {
    if (grace_ && !grace_->is_over(own)) return Progress::pending;
    grace_.reset();
    if (engine_.have_peers_copies_ended(key_)) return Progress::done;
    if (!give_up_) give_up_ = Clock::now() + kPatienceWithCopies;
    return Clock::now() < *give_up_ ? Progress::pending : Progress::in_doubt;
}

}  // namespace dapple::soft
