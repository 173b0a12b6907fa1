#include "soft_adapter/shm/transfer.h"

#include "adapter/payload.h"
#include "soft_adapter/shm/channel/direct_copy.h"

namespace dapple::soft::shm {
namespace {

// The other side's segments, in private memory.
class RemoteSegments {
public:
    explicit RemoteSegments(const SegmentList& shared) noexcept : count_(shared.count) {
        std::atomic_signal_fence(std::memory_order_seq_cst);  // or the compiler may read it again
        count_ = std::min<std::size_t>(count_, kMaxSegments);
        for (std::size_t i = 0; i < count_; ++i) {
            const WireSegment segment = shared.segments[i];
            segments_[i] = {segment.address, segment.length, adapter::value_of(segment.key.host())};
        }
    }
    adapter::Segments get() const noexcept { return {segments_.data(), count_}; }

private:
    std::array<adapter::Segment, kMaxSegments> segments_;
    std::size_t count_;
};

void share(adapter::Segments segments, SegmentList& shared) noexcept {
    shared.count = segments.size();
    for (std::size_t i = 0; i < segments.size(); ++i) {
        shared.segments[i] = {segments[i].virtual_address, segments[i].segment_length,
                              adapter::WireKey(RemoteKey{segments[i].lmr_context})};
    }
}

// A message's body in slices: two, unless that would make them longer than either side should be
// kept waiting for the other's last. The two sides seldom copy equally fast, so the first of two
// slices is longer than half by the transfer's `lead`, which the sender adjusts.
class Slicing {
public:
    // Relaxed: the offer's frame published the lead.
    Slicing(const Transfer& transfer, std::uint32_t length) noexcept
        : body(length - kTailBytes),
          count(std::max((body + kLongest - 1) / kLongest, 2U)),
          size_(count > 2 ? kLongest : body / kParts * (kParts / 2 + lead_of(transfer))) {}

    static std::int32_t lead_of(const Transfer& transfer) noexcept {
        return std::clamp(transfer.lead.load(std::memory_order_relaxed), -kMostLead, kMostLead);
    }

    std::uint32_t begin_of(std::uint32_t slice) const noexcept {
        return slice == count ? body : slice * size_;
    }

    const std::uint32_t body;
    const std::uint32_t count;

private:
    static constexpr std::uint32_t kLongest = 512 * 1024;
    static constexpr std::uint32_t kParts = 256;  // the unit of the lead
    static constexpr std::int32_t kMostLead = 32;

    std::uint32_t size_;
};

// Relaxed: a hint, since the claim itself is an exchange.
bool is_unclaimed(const Transfer& transfer, const Slicing& slicing) noexcept {
    return transfer.claimed.load(std::memory_order_relaxed) < slicing.count;
}

// Returns how many slices it claimed in this turn, after `earlier` ones. The receiver works from
// the front and the sender from the back, so a buffer that is used again stays in the same caches.
// Relaxed: the counter only deals out the work, and `failed` is published along with the slices'
// end.
std::uint32_t copy_slices(Channel& channel, Transfer& transfer, Direction direction,
                          adapter::Segments local, adapter::Segments remote, const Slicing& slicing,
                          std::uint32_t earlier) noexcept {
    std::uint32_t done = 0;
    for (; earlier + done < slicing.count && is_unclaimed(transfer, slicing) && channel.may_copy();
         ++done) {
        if (transfer.claimed.fetch_add(1, std::memory_order_relaxed) >= slicing.count) break;
        const std::uint32_t nth = earlier + done;
        const std::uint32_t slice =
            direction == Direction::from_peer ? nth : slicing.count - 1 - nth;
        const std::uint32_t offset = slicing.begin_of(slice);
        if (transfer.failed.load(std::memory_order_relaxed) == 0 &&
            !copy_directly(channel, direction, {local, offset}, {remote, offset},
                           slicing.begin_of(slice + 1) - offset)) {
            transfer.failed.store(1, std::memory_order_relaxed);
        }
    }
    return done;
}

}  // namespace

// Relaxed: the offer's frame publishes all this.
void prepare_offer(Channel& channel, const adapter::Request& request) noexcept {
    Transfer& transfer = channel.own().transfer;
    transfer.lead.store(transfer.next_lead, std::memory_order_relaxed);
    transfer.has_pulled.store(0, std::memory_order_relaxed);
    transfer.open.store(0, std::memory_order_relaxed);
    transfer.claimed.store(0, std::memory_order_relaxed);
    transfer.assisted.store(0, std::memory_order_relaxed);
    transfer.failed.store(0, std::memory_order_relaxed);
    gather(request.segments, request.length - kTailBytes, transfer.tail.data(), kTailBytes);
    share(request.segments, transfer.source);
}

bool assist_with_offer(Channel& channel, const adapter::Request& request) noexcept {
    Transfer& transfer = channel.own().transfer;
    const Slicing slicing(transfer, request.length);
    // Acquire pairs with the release in take(), for the destination.
    if (transfer.open.load(std::memory_order_acquire) == 0 || !is_unclaimed(transfer, slicing)) {
        return false;
    }
    sanitizer::acquired_from_peer();
    const RemoteSegments destination(transfer.destination);
    if (!can_copy_directly(channel, destination.get())) return false;
    // Relaxed: only this side writes it.
    const std::uint32_t earlier = transfer.assisted.load(std::memory_order_relaxed);
    if (earlier >= slicing.count) return false;
    const std::uint32_t done = copy_slices(channel, transfer, Direction::to_peer, request.segments,
                                           destination.get(), slicing, earlier);
    if (done == 0) return false;
    if (slicing.count == 2) {
        // Whoever finished first takes a little more next time. Relaxed: a hint.
        const bool was_slower = transfer.has_pulled.load(std::memory_order_relaxed) != 0;
        transfer.next_lead = Slicing::lead_of(transfer) + (was_slower ? 1 : -1);
    }
    // Release pairs with the acquire in take(), for the bytes and for `failed`.
    transfer.assisted.fetch_add(done, std::memory_order_release);
    channel.notify();
    return true;
}

// Relaxed: holding the reader acquired it.
bool is_offer_open(const Channel& channel) noexcept {
    return channel.own().transfer.open.load(std::memory_order_relaxed) != 0;
}

// Relaxed: consuming the frame published it.
bool was_offer_taken(const Channel& channel) noexcept {
    return channel.own().transfer.failed.load(std::memory_order_relaxed) == 0;
}

OfferTaker::Outcome OfferTaker::take(Channel& channel, adapter::Segments destination,
                                     std::uint32_t length) noexcept {
    Transfer& transfer = channel.other().transfer;
    const Slicing slicing(transfer, length);
    if (!started_) {
        if (!can_copy_directly(channel, RemoteSegments(transfer.source).get())) {
            transfer.failed.store(1,
                                  std::memory_order_relaxed);  // consuming the frame publishes it
            return Outcome::failed;
        }
        started_ = true;
        share(destination, transfer.destination);
        sanitizer::released_to_peer();
        transfer.open.store(1, std::memory_order_release);
        // A sender that sleeps would come too late to help.
        if (channel.peer().is_attended()) channel.notify();
        pulled_ = 0;
    }
    if (pulled_ < slicing.count && is_unclaimed(transfer, slicing)) {
        pulled_ += copy_slices(channel, transfer, Direction::from_peer, destination,
                               RemoteSegments(transfer.source).get(), slicing, pulled_);
        transfer.has_pulled.store(1, std::memory_order_relaxed);  // a hint
    }
    if (pulled_ + transfer.assisted.load(std::memory_order_acquire) < slicing.count) {
        return Outcome::waiting;
    }
    sanitizer::acquired_from_peer();
    started_ = false;
    if (transfer.failed.load(std::memory_order_relaxed) != 0) return Outcome::failed;
    scatter(destination, slicing.body, transfer.tail.data(), kTailBytes);
    return Outcome::placed;
}

}  // namespace dapple::soft::shm
