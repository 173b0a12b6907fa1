#pragma once

#include <cstdint>

#include "soft_adapter/iwarp/wire/ack.h"
#include "soft_adapter/queue_pair.h"

namespace dapple::soft::iwarp {

// Keeps a sender from stopping its peer's stream. A send that finds no receive waits in the peer's
// Backlog with every request behind it. So from the first send that the peer has given no credit
// for, requests are *eager*, and only kMostEagerBytes of them may be under way.
//
// It follows the requests that have started, which are the first in their queue.
class Credits {
public:
    // Every release must be able to keep this much.
    static constexpr std::uint64_t kMostEagerBytes = 256 * 1024;

    explicit Credits(SendQueue& requests) noexcept : requests_(requests) {}

    // Whether the next request may start.
    bool allows(const Work& work) const noexcept {
        return is_covered(work) || eager_bytes_ + cost_of(work) <= kMostEagerBytes;
    }
    // Whether acks alone would never let it start.
    static bool needs_credit(const Work& work) noexcept {
        return needs_receive(work.operation) && cost_of(work) > kMostEagerBytes;
    }
    bool is_half_spent() const noexcept { return eager_bytes_ > kMostEagerBytes / 2; }

    void on_start(const Work& work) noexcept {
        ++eager_;
        eager_bytes_ += cost_of(work);
        cover();
    }

    void on_ack(const Ack& ack) noexcept {
        granted_ = Ack::widen(ack.credits, granted_);
        cover();
    }

    // The oldest request is about to leave the queue.
    void on_finish() noexcept {
        if (covered_ == 0) cover_one();
        --covered_;
    }

private:
    // The peer pays for a request's frames as well as for its bytes.
    static std::uint64_t cost_of(const Work& work) noexcept {
        constexpr std::uint64_t kOverhead = 256;
        return kOverhead + (has_reply(work.operation) ? 0 : work.length);
    }

    bool has_credit_for(const Work& work) const noexcept {
        return !needs_receive(work.operation) || spent_ < granted_;
    }
    bool is_covered(const Work& next) const noexcept { return eager_ == 0 && has_credit_for(next); }

    void cover() noexcept {
        while (eager_ != 0 && has_credit_for(requests_[covered_])) cover_one();
    }

    void cover_one() noexcept {
        const Work& work = requests_[covered_++];
        spent_ += needs_receive(work.operation) ? 1 : 0;
        eager_bytes_ -= cost_of(work);
        --eager_;
    }

    SendQueue& requests_;
    std::uint32_t covered_ = 0;  // started requests that cannot have to wait at the peer
    std::uint32_t eager_ = 0;    // the rest
    std::uint64_t eager_bytes_ = 0;
    std::uint64_t granted_ = 0;
    std::uint64_t spent_ = 0;
};

}  // namespace dapple::soft::iwarp
