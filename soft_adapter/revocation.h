#pragma once

#include <chrono>
#include <optional>

#include "soft_adapter/engine.h"

namespace dapple::soft {

// The wait between suspending a key and knowing that no byte moves under it. It never blocks, so a
// control call can wait without its lock, and a link can go on with other things.
//
// A poll group is past the suspension once it has begun a turn after it, or has been found between
// turns. Then each transport sees off any copy that a peer is making.
class Revocation {
public:
    enum class Progress : std::uint8_t { pending, done, in_doubt };

    // The key has just been suspended. With `own_group_only`, no other could have used it.
    Revocation(Engine& engine, RemoteKey key, bool own_group_only = false) noexcept;

    // `own` is the group whose lock the caller holds, if any.
    Progress advance(PollGroup* own = nullptr) noexcept;

private:
    bool has_passed(PollGroup& group, PollGroup* own) noexcept;

    Engine& engine_;
    RemoteKey key_;
    std::uint64_t epoch_;
    PollGroup* next_;
    unsigned tries_ = 0;
    std::optional<Deadline> give_up_;
};

}  // namespace dapple::soft
