#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/clock.h"

namespace dapple::soft::iwarp {

// Follows a stream's small posts, and says which are worth holding back to share a packet. A burst
// is the posts between two polls or pauses. In a short one, holding would cost about what it saves.
class Burst {
public:
    static constexpr std::uint32_t kLong = 6;
    // After a long burst others are expected, though a stream has a few short ones between them.
    static constexpr std::uint32_t kShortToForget = 3;
    // About what a packet costs. Posts that come further apart gain little from sharing one.
    static constexpr std::chrono::microseconds kPause{5};

    // Counts a post that has no held one before it. `polls` is the poller's count of them.
    bool is_worth_holding(std::uint32_t polls) noexcept {
        if (polls != polls_ || Clock::now() - written_at_ > kPause) {
            short_in_a_row_ = posts_ == kLong ? 0 : std::min(short_in_a_row_ + 1, kShortToForget);
            posts_ = 0;
            polls_ = polls;
        }
        count_post();
        return posts_ == kLong || short_in_a_row_ < kShortToForget;
    }

    void count_post() noexcept { posts_ += posts_ < kLong ? 1 : 0; }
    void on_written() noexcept { written_at_ = Clock::now(); }

private:
    std::uint32_t polls_ = 0;
    std::uint32_t posts_ = 0;  // up to kLong
    std::uint32_t short_in_a_row_ = kShortToForget;
    Deadline written_at_;
};

}  // namespace dapple::soft::iwarp
