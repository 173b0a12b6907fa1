#pragma once

#include <algorithm>
#include <cstdint>

#include "base/cpu.h"

namespace dapple::soft::shm {

// Says when a poller should next look at a ring.
//
// A look at a frame that has yet to be written takes its cache line from the writer, who must fetch
// it back before the reader can fetch it again. A look that comes just after the write costs half
// of that. So a reader holds off after the last frame of the writer's turn, and between the batches
// of a stream. A hold lasts no longer than what it waits for has lately taken.
class LookPacer {
public:
    // With `may_wait`, a hold that would end before the next poll is waited out.
    [[gnu::always_inline]] bool holds_off(bool may_wait) noexcept {
        looked_at_ = 0;
        if (next_look_ == 0) return false;
        const Ticks near = may_wait ? kTicksOfAPoll : 0;
        Ticks now = ticks();
        // The difference wraps once the time has passed, and is far out on a core with another
        // count.
        for (; next_look_ - now <= kLongestHold; now = ticks()) {
            if (next_look_ - now > near) return true;
        }
        looked_at_ = now;
        next_look_ = 0;
        return false;
    }
    void cancel() noexcept { next_look_ = 0; }

    // The writer expects to send no more until it is answered. The hold shrinks each time, and
    // grows when it was a little short, so that about one look in four is early. When it was far
    // too short it barely grows, so turns of uneven length are paced by the quickest.
    [[gnu::always_inline]] void await_next_turn() noexcept {
        next_look_ = (looked_at_ != 0 ? looked_at_ : ticks()) + gap_ / kPartsOfATick;
        gap_ -= std::min(gap_, kStep);
        misses_ = 0;
    }

    // A look has found nothing. Many in a row show a writer that no hold could wait for.
    void note_miss() noexcept {
        if (misses_ > kMissesOfAShortHold) return;
        if (++misses_ == 1) {
            gap_before_ = gap_;
            gap_ = std::min(gap_ + 4 * kStep, kLongestGap);
        } else if (misses_ == kMissesOfANearHold + 1) {
            gap_ = std::min(gap_before_ + kStep + 1, kLongestGap);
        } else if (misses_ > kMissesOfAShortHold) {
            gap_ = gap_before_;
        }
    }

    // For a stream that has come to that many frames. It bounds the wait for a batch that never
    // ends, since its writer has stopped making calls.
    void await_batch(std::uint32_t frames) noexcept {
        next_look_ = ticks() + std::min(frames * kTicksOfAFrame, kLongestHold);
    }

private:
    static constexpr Ticks kTicksOfAPoll = 384;
    static constexpr Ticks kTicksOfAFrame = 160;
    static constexpr Ticks kPartsOfATick = 4;
    static constexpr Ticks kStep = 8;  // parts
    static constexpr Ticks kLongestGap = 2048 * kPartsOfATick;
    static constexpr Ticks kLongestHold = 6144;
    static constexpr std::uint32_t kMissesOfANearHold = 6;
    static constexpr std::uint32_t kMissesOfAShortHold = 96;

    Ticks next_look_ = 0;
    Ticks looked_at_ = 0;  // if the last look ended a hold
    Ticks gap_ = 0;        // in parts
    Ticks gap_before_ = 0;
    std::uint32_t misses_ = kMissesOfAShortHold + 1;  // since the turn ended
};

}  // namespace dapple::soft::shm
