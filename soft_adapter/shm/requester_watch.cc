#include <chrono>

#include "soft_adapter/shm/requester.h"
#include "soft_adapter/shm/transfer.h"

// A peer that is attended is not woken for a frame, and may have made its last poll for a long
// time: MPIs poll, and then spin on memory. So the requester watches until the frame is taken. If
// that is slow to come, it recalls the frame and makes the copy itself, or else wakes the peer.
namespace dapple::soft::shm {
namespace {

using adapter::Operation;

// The wait before a remedy is about what the remedy costs, so a wrong guess at most doubles a cost.
constexpr std::chrono::nanoseconds kCostOfACopy{2000};
constexpr std::chrono::nanoseconds kCostOfWaking{8000};

// Beyond what the peer's polls would spend on them.
std::chrono::nanoseconds cost_of_bytes(std::uint32_t bytes) noexcept {
    return std::chrono::nanoseconds(std::min<std::size_t>(bytes, PollGroup::kTurnBytes) / 16);
}

}  // namespace

// Staying for each request of a burst would halve its rate. A peer that stops polling in the middle
// of one is found out by our next poll, or else by the end of its lease, and is then unreliable.
bool Requester::should_watch() noexcept {
    if (stall_.is_reported(channel_.out.released()) && channel_.peer().is_attended()) [[unlikely]] {
        channel_.wake_peer();  // again, since it may have come and gone
        return false;
    }
    const bool is_reliable = record_.is_reliable_in(channel_.peer().spell());
    return !(std::exchange(is_in_burst_, true) && is_reliable && channel_.is_active());
}

bool Requester::needs_watching() const noexcept {
    const RingWriter& out = channel_.out;
    return !requests_.empty() && out.released() != out.tail() &&
           !stall_.is_reported(out.released()) && channel_.peer().is_attended();
}

// Some requests are unfinished, and the ring has just been collected. True if it recalled any.
bool Requester::check_on_peer() noexcept {
    RingWriter& out = channel_.out;
    if (out.released() == out.tail()) return false;
    const Clock::duration waited = stall_.length(out.released());
    if (waited < kCostOfACopy) [[likely]] {
        return false;
    }
    const std::optional<Clock::duration> may_recall = cost_of_recall();
    if (waited < may_recall.value_or(kCostOfWaking + cost_of_bytes(requests_.front().length))) {
        return false;
    }
    if (!channel_.peer().is_attended()) {
        stall_.set_reported();  // it has been woken, or has woken by itself
        return false;
    }
    if (!out.try_to_hold_reader()) {
        stall_.start_over(out.released());  // it is at work
        return false;
    }

    const bool is_stalled = out.consumed() == out.released();
    const bool recalls = is_stalled && may_recall && !(offered_ && is_offer_open(channel_));
    if (recalls) recall();
    out.release_reader();
    if (recalls) return true;
    if (is_stalled) {
        stall_.set_reported();
        record_.note_neglect();
        channel_.wake_peer();
    } else {
        channel_.notify();  // it may have met the hold
    }
    return false;
}

// Empty unless every frame in the ring belongs to a request that we could carry out by ourselves.
std::optional<Clock::duration> Requester::cost_of_recall() const noexcept {
    const std::uint32_t begun = sent_ + (begun_ ? 1 : 0);
    if (begun == 0 || is_before(channel_.out.released(), requests_.front().begin_mark)) {
        return std::nullopt;
    }
    Clock::duration cost{};
    for (std::uint32_t i = 0; i < begun; ++i) {
        const Work& work = requests_[i];
        if ((work.operation != Operation::write && work.operation != Operation::read) ||
            work.length == 0 || !can_copy(work)) {
            return std::nullopt;
        }
        cost += kCostOfACopy + cost_of_bytes(work.length);
    }
    return cost;
}

// They all start over. Part of the oldest may be copied twice, but not its tail.
void Requester::recall() noexcept {
    RingWriter& out = channel_.out;
    record_.note_recall(sent_ + (begun_ ? 1 : 0));
    out.recall();
    marker_.note_recall(out);
    stall_.start_over(out.tail());
    writes_end_ = short_end_ = out.tail();
    noticed_end_ = out.tail() - 1;
    sent_ = bytes_sent_ = bytes_copied_ = replies_taken_ = bytes_taken_ = 0;
    begun_ = offered_ = false;
    channel_.note_recall();
}

}  // namespace dapple::soft::shm
