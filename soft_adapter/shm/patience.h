#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.h"

// What a requester keeps in order to judge a peer that seems to be polling.
namespace dapple::soft::shm {

// How long the peer has left a frame in the ring.
class Stall {
public:
    // For each poll. It reads the clock in only a few, and gives 0 in the rest.
    Clock::duration length(std::uint32_t frame) noexcept {
        if (frame != frame_) start_over(frame);
        if (is_reported_ || ++polls_ % kPollsPerReading != 0) return {};
        const Deadline now = Clock::now();
        if (polls_ == kPollsPerReading) since_ = now;
        return now - since_;
    }
    void start_over(std::uint32_t frame) noexcept {
        frame_ = frame;
        polls_ = 0;
        is_reported_ = false;
    }

    // Nothing more is done about it until the peer has taken that frame.
    void set_reported() noexcept { is_reported_ = true; }
    bool is_reported(std::uint32_t frame) const noexcept { return is_reported_ && frame == frame_; }

private:
    static constexpr std::uint32_t kPollsPerReading = 8;

    std::uint32_t frame_ = 0;
    std::uint32_t polls_ = 0;
    bool is_reported_ = false;
    Deadline since_;
};

// How a peer has lately dealt with requests that were left for its polls.
class PollingRecord {
public:
    // After a recall, some requests are copied directly with no wait. Their number doubles with
    // each recall in a row, so a peer that has stopped polling costs one wait in kMostInDoubt, and
    // one that polls again is found out as soon.
    bool is_in_doubt() const noexcept { return doubted_ != 0; }

    // Whether it has taken many in a row in this spell of polling.
    bool is_reliable_in(std::uint32_t spell) noexcept {
        if (std::exchange(spell_, spell) != spell) taken_ = 0;
        return taken_ == kTakenUntilReliable;
    }

    void note_recall(std::uint32_t requests) noexcept {
        span_ = std::min(2 * span_ + 1, kMostInDoubt);
        doubted_ = std::max(span_, requests);
        note_neglect();
    }
    void note_neglect() noexcept {
        if (taken_ != kTakenUntilReliable) taken_ = 0;
    }
    void note_direct_copy() noexcept { doubted_ -= is_in_doubt() ? 1 : 0; }
    void note_taken() noexcept {
        span_ = 0;
        taken_ = std::min(taken_ + 1, kTakenUntilReliable);
    }

private:
    static constexpr std::uint32_t kMostInDoubt = 64;
    static constexpr std::uint32_t kTakenUntilReliable = 64;

    std::uint32_t span_ = 0;
    std::uint32_t doubted_ = 0;
    std::uint32_t spell_ = 0;
    std::uint32_t taken_ = 0;
};

}  // namespace dapple::soft::shm
