#pragma once

#include <optional>

#include "soft_adapter/engine.h"
#include "soft_adapter/progress/grace_period.h"

namespace dapple::soft {

// The wait between suspending a key and knowing that no byte moves under it: for the turns of our
// own that may have checked it, and then for any copy that a peer is making. It never blocks, so a
// control call can wait without its lock, and a link can go on with other things.
class Revocation {
public:
    enum class Progress : std::uint8_t { pending, done, in_doubt };

    // The key has just been suspended. With `own_group_only`, no other could have used it.
    Revocation(Engine& engine, RemoteKey key, bool own_group_only = false) noexcept;

    // `own` is the group whose lock the caller holds, if any.
    Progress advance(PollGroup* own = nullptr) noexcept;

private:
    Engine& engine_;
    RemoteKey key_;
    std::optional<GracePeriod> grace_;  // until it is over
    std::optional<Deadline> copies_seen_at_;
};

}  // namespace dapple::soft
