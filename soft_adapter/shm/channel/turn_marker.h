#pragma once

#include <algorithm>
#include <cstdint>

#include "soft_adapter/shm/channel/rings.h"

namespace dapple::soft::shm {

// The writer's part in pacing its reader: see LookPacer. A turn is the frames that it sends with
// none coming back, and each is taken to be as long as the last.
class TurnMarker {
public:
    // Whether the next frame is expected to be the turn's last.
    bool is_turn_ending(const RingWriter& out) const noexcept { return out.tail() == last_frame_; }

    // One of these follows each frame. `size` is its payload's.
    [[gnu::always_inline]] void end_turn(RingWriter& out, std::uint32_t size) const noexcept {
        out.prepare_turn(out.tail() - first_frame_, size);
        out.end_batch();
    }
    [[gnu::always_inline]] void go_on(RingWriter& out, std::uint32_t size) noexcept {
        out.prefetch(size);
        if (is_before(out.tail(), batch_due_)) [[likely]] {
            return;
        }
        // Batches grow with the stream, so that the reader of a short one starts soon.
        batch_due_ =
            out.tail() + std::clamp((out.tail() - first_frame_) / 4, kShortestBatch, kLongestBatch);
        out.end_batch();
    }

    // A frame has come from the peer. True if we had sent any since its last.
    [[gnu::always_inline]] bool note_answer(const RingWriter& out) noexcept {
        const std::uint32_t frames = out.tail() - first_frame_;
        if (frames == 0) return false;
        begin_turn(out, frames);
        return true;
    }
    void note_recall(const RingWriter& out) noexcept { begin_turn(out, 1); }

private:
    static constexpr std::uint32_t kShortestBatch = 4;
    static constexpr std::uint32_t kLongestBatch = 64;

    void begin_turn(const RingWriter& out, std::uint32_t frames) noexcept {
        first_frame_ = out.tail();
        last_frame_ = first_frame_ + frames - 1;
        batch_due_ = first_frame_ + 2 * kShortestBatch;
    }

    // Frame numbers.
    std::uint32_t first_frame_ = 0;
    std::uint32_t last_frame_ = 0;
    std::uint32_t batch_due_ = 0;
};

}  // namespace dapple::soft::shm
