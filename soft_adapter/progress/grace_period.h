#pragma once

#include <cstdint>

#include "soft_adapter/progress/poll_group.h"

namespace dapple::soft {

// The wait until every turn that was under way at its start has ended. Later turns see all that
// was written before it.
//
// A group is past it once it has begun another turn, or has been found between turns. Groups that
// have had no turn since they were last found so cost nothing.
class GracePeriod {
public:
    explicit GracePeriod(ActiveGroups& groups) noexcept;

    // It never waits. `own` is the group whose lock the caller holds, if any.
    bool is_over(PollGroup* own) noexcept;

private:
    static constexpr unsigned kTriesOfPatience = 32;

    bool try_to_lock(PollGroup& group, bool is_in_a_hurry) const noexcept;

    ActiveGroups& groups_;
    std::uint64_t epoch_;
    unsigned tries_ = 0;
};

}  // namespace dapple::soft
