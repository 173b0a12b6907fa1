#include "soft_adapter/shm/requester.h"

#include "soft_adapter/shm/channel/direct_copy.h"
#include "soft_adapter/shm/channel/mapped_access.h"
#include "soft_adapter/shm/transfer.h"

// A Work's marks are frame numbers: its first frame, and the one that the peer must reach for it to
// be done.
namespace dapple::soft::shm {
namespace {

using adapter::Operation;
using adapter::WireKey;

constexpr std::uint64_t kNeedsNoAcknowledgement = UINT64_MAX;

adapter::Segment remote_segment_of(const adapter::Request& request) noexcept {
    return {request.remote_address, request.length, adapter::value_of(request.remote_key)};
}

}  // namespace

[[gnu::always_inline]] inline bool Requester::has_credit() noexcept {
    if (is_before(messages_, credit_)) [[likely]] {
        return true;
    }
    // Acquire pairs with the releases of the count, for the shortest receive. With no credit to be
    // had, ours must keep up with `messages_`, or it would seem to be ahead once that wraps.
    const Side& peer = channel_.other();
    gets_credit_ = gets_credit_ || peer.gives_credit.load(std::memory_order_relaxed) != 0;
    credit_ = gets_credit_ ? peer.receives_posted.load(std::memory_order_acquire) : messages_;
    // The other end of such a lane needs no receives either.
    if (gets_credit_ && queue_pair_.message_reader() != nullptr) credit_ = messages_ + kLaneBuffers;
    return is_before(messages_, credit_);
}

[[gnu::always_inline]] inline bool Requester::publish(FrameHeader header,
                                                      std::uint64_t address) noexcept {
    const bool will_be_seen = publish_only(header, address);
    short_end_ = channel_.out.tail();
    if ((header.flags & FrameHeader::kNotify) != 0) noticed_end_ = channel_.out.tail();
    return will_be_seen;
}

// While no request is queued, so that no reply waits in the frames that it releases.
[[gnu::always_inline]] inline bool Requester::find_room(std::uint32_t size) noexcept {
    RingWriter& out = channel_.out;
    if (out.has_room(size)) [[likely]] {
        return true;
    }
    out.release(out.consumed());
    return out.has_room(size);
}

bool Requester::try_now(const adapter::Request& request) noexcept {
    if (request.operation != Operation::send) return try_one_sided_now(request);
    RingWriter& out = channel_.out;
    const std::uint32_t size = request.length;
    if (size > kMaxPayload || !find_room(size)) return false;
    if (!has_credit() || !fits_receive(size) ||
        !(are_writes_placed() || SendQueue::is_suppressed(request))) {
        return false;
    }
    const bool is_done = put_message(request);
    short_end_ = out.tail();
    return is_done;
}

adapter::Sent Requester::try_send(const adapter::MessageHead& head,
                                  std::span<const std::byte> rest) noexcept {
    static_assert(kLaneBufferBytes <= kMaxPayload);
    if (!find_room(head.size + rest.size()) || !has_credit()) return adapter::Sent::declined;
    const adapter::Sent sent = put_message(head, rest);
    short_end_ = channel_.out.tail();
    return sent;
}

// A write that is for the peer to place goes now too, and is recorded while it is on its way.
bool Requester::try_one_sided_now(const adapter::Request& request) noexcept {
    const bool writes = request.operation == Operation::write;
    const std::uint32_t size = request.length;
    if (!(writes || has_reply(request.operation)) || size == 0 || size >= kLeastDirectBytes)
        return false;
    channel_.group().begin_turn();
    if (!queue_pair_.engine().keys().are_live(request.segments)) return false;
    if (channel_.out.released() != channel_.out.tail())
        channel_.out.release(channel_.out.consumed());
    const bool is_drained = channel_.out.released() == channel_.out.tail();
    if (is_drained && try_mapped(channel_, request)) return true;
    if (size > kMaxPayload || (!writes && request.operation != Operation::read)) return false;

    if (!will_peer_look() && channel_.peer().allows_direct_copy()) {
        if (!is_drained || !copy_part(request, 0, size)) return false;
        record_.note_direct_copy();
        return true;
    }
    if (writes && channel_.out.has_room(size) && is_permitted(request)) {
        gather(request.segments, 0, channel_.out.next_payload(size), size);
        publish({.type = FrameType::write,
                 .flags = FrameHeader::kNotify,
                 .size = static_cast<std::uint16_t>(size),
                 .key = WireKey(request.remote_key)},
                request.remote_address);
        writes_end_ = channel_.out.tail();
        unconfirmed_ = true;
    }
    return false;
}

// False if some must wait.
bool Requester::send_all() noexcept {
    while (sent_ < requests_.size() && !offered_ && !has_failed() &&
           send_next(requests_[sent_]) == Step::sent) {
        mark_sent();
    }
    return sent_ == requests_.size();
}

// A look at the peer's count would take the cache line that it is about to write.
void Requester::transmit() noexcept {
    if (!send_all() ||
        (!requests_.empty() && requests_.front().end_mark == kNeedsNoAcknowledgement)) {
        advance();
    }
}

bool Requester::advance() noexcept {
    const std::uint32_t tail = channel_.out.tail();
    bool progressed = false;
    for (bool again = true; again && !has_failed();) {
        const bool blocked = !send_all();
        if (offered_ && queue_pair_.engine().keys().are_live(requests_[sent_].segments) &&
            assist_with_offer(channel_, requests_[sent_])) {
            progressed = true;
            stall_.start_over(channel_.out.released());
        }
        const bool collected = !has_failed() && collect();
        progressed |= collected;
        again = blocked && collected;
        if (!again && !has_failed() && !requests_.empty()) again = check_on_peer();
    }
    return progressed || tail != channel_.out.tail();
}

void Requester::mark_sent() noexcept {
    ++sent_;
    begun_ = false;
    bytes_sent_ = bytes_copied_ = 0;
}

// An offer that failed stays begun, with nothing sent, and so goes through the ring.
void Requester::conclude_offer() noexcept {
    offered_ = false;
    if (!was_offer_taken(channel_)) return;
    const Work& work = requests_[sent_];
    bytes_sent_ = work.length;
    if (work.operation == Operation::write_immediate) return;  // its last frame is still to go
    if (work.operation != Operation::write) ++messages_;
    mark_sent();
}

// Finishes the requests that are done, and frees their frames. False if nothing changed.
bool Requester::collect() noexcept {
    RingWriter& out = channel_.out;
    const std::uint32_t before = requests_.size();
    // These need no look at the peer's count, which is in a cache line that it writes.
    while (sent_ != 0 && requests_.front().end_mark == kNeedsNoAcknowledgement) {
        finish_oldest(DAT_DTO_SUCCESS);
    }
    if (requests_.empty()) return before != 0;

    const std::uint32_t consumed = out.consumed();
    if (offered_ && consumed == out.tail()) conclude_offer();
    while (!requests_.empty() && !has_failed()) {
        const Work& oldest = requests_.front();
        if (has_reply(oldest.operation) && (sent_ != 0 || begun_)) collect_reply(oldest, consumed);
        if (sent_ == 0 || has_failed()) break;
        if (oldest.end_mark != kNeedsNoAcknowledgement && is_before(consumed, oldest.end_mark))
            break;
        if (oldest.end_mark != kNeedsNoAcknowledgement) record_.note_taken();
        finish_oldest(DAT_DTO_SUCCESS);
    }
    const bool freed = consumed != out.released();
    out.release(consumed);
    return freed || requests_.size() != before;
}

void Requester::collect_reply(const Work& work, std::uint32_t consumed) noexcept {
    if (work.end_mark == kNeedsNoAcknowledgement) return;  // it was copied directly
    const auto first = static_cast<std::uint32_t>(work.begin_mark);
    for (; is_before(first + replies_taken_, consumed) &&
           is_before(first + replies_taken_, work.end_mark);
         ++replies_taken_) {
        if (!queue_pair_.engine().keys().are_live(work.segments)) {
            finish_oldest(DAT_DTO_ERR_LOCAL_PROTECTION);
            return;
        }
        const std::uint32_t size = next_piece(work.length - bytes_taken_, kMaxPayload);
        std::byte* reply = channel_.out.reply(first + replies_taken_, size);
        scatter(work.segments, bytes_taken_, reply, size);
        if (size > kLongestLeftShared) channel_.out.take_lines(reply, size);
        bytes_taken_ += size;
    }
}

void Requester::finish_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept {
    requests_.finish_oldest(status);
    replies_taken_ = bytes_taken_ = 0;
    if (sent_ != 0) --sent_;
}

bool Requester::is_success_due() noexcept {
    // If the next message has a receive, or the last one had, so has the oldest.
    return !needs_receive(requests_.front().operation) || has_credit() ||
           (sent_ != 0 && gets_credit_ && credit_ == messages_);
}

void Requester::settle() noexcept {
    if (has_failed()) return;
    collect();
    // Relaxed: the peer's Ending published it.
    const std::uint32_t refusal = channel_.other().refusal.load(std::memory_order_relaxed);
    if (has_failed() || refusal == DAT_DTO_SUCCESS || requests_.empty() || (sent_ == 0 && !begun_))
        return;
    // The refused frame may have been that of a request which has finished already.
    if (is_before(channel_.out.released(), requests_.front().begin_mark)) return;
    finish_oldest(refusal == DAT_DTO_ERR_REMOTE_ACCESS ? DAT_DTO_ERR_REMOTE_ACCESS
                                                       : DAT_DTO_ERR_REMOTE_RESPONDER);
}

// Whether the peer's key table shows that it allows the access.
bool Requester::is_permitted(const adapter::Request& request) const noexcept {
    const Access access = remote_access_of(request.operation);
    return access == 0 ||
           channel_.peer().keys().permits(request.remote_key, request.remote_address,
                                          request.length, access, channel_.peer_origin());
}

// The peer checks again. Checking here as well fails a long request before any of it has landed.
DAT_DTO_COMPLETION_STATUS Requester::check(const adapter::Request& request) const noexcept {
    if (!queue_pair_.engine().keys().are_live(request.segments))
        return DAT_DTO_ERR_LOCAL_PROTECTION;
    const bool is_refused = remote_access_of(request.operation) != 0 && request.length != 0 &&
                            channel_.peer().keys().is_in_sight(request.remote_key) &&
                            !is_permitted(request);
    return is_refused ? DAT_DTO_ERR_REMOTE_ACCESS : DAT_DTO_SUCCESS;
}

Requester::Step Requester::send_next(Work& work) noexcept {
    if (std::exchange(unconfirmed_, false)) {
        work.begin_mark = channel_.out.tail() - 1;
        work.end_mark = channel_.out.tail();
        return Step::sent;
    }
    const bool all_sent = begun_ && bytes_sent_ == work.length;
    if (const auto status = all_sent ? DAT_DTO_SUCCESS : check(work); status != DAT_DTO_SUCCESS) {
        // A peer that has closed may free its memory before we hear of the close, which flushes.
        // Relaxed: the key's suspension published the Ending.
        const bool moot = status == DAT_DTO_ERR_REMOTE_ACCESS &&
                          channel_.other().ending.load(std::memory_order_relaxed) != Ending::none;
        if (sent_ == 0 && !moot) finish_oldest(status);  // or else in its turn
        return Step::blocked;
    }
    if (!begun_) {
        if ((work.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0 && sent_ != 0) {
            return Step::blocked;
        }
        work.begin_mark = channel_.out.tail();
        work.end_mark = kNeedsNoAcknowledgement;
    }
    switch (work.operation) {
        case Operation::send:
        case Operation::send_invalidate:
            return send_message(work);
        case Operation::write:
        case Operation::write_immediate:
            return send_write(work);
        case Operation::read:
            return send_read(work);
        case Operation::fetch_add:
        case Operation::compare_swap:
            return send_atomic(work);
        default:
            return send_bind(work);
    }
}

Requester::Step Requester::send_message(Work& work) noexcept {
    FrameHeader header = message_header(work);
    const bool invalidates = work.operation == Operation::send_invalidate;
    if (invalidates) {
        header.flags |= FrameHeader::kInvalidate;
        header.key = WireKey(work.remote_key);
    }
    if (should_offer(work)) {
        header.type = FrameType::send_offer;
        return offer(work, header);
    }
    const bool acknowledged = invalidates || !has_credit() || !fits_receive(work.length) ||
                              !(are_writes_placed() || SendQueue::is_suppressed(work));
    if (stream(work, header, acknowledged) == Step::blocked) return Step::blocked;
    ++messages_;
    return Step::sent;
}

Requester::Step Requester::send_write(Work& work) noexcept {
    FrameHeader header = message_header(work);
    header.key = WireKey(work.remote_key);
    if (should_offer(work) && will_peer_look() && channel_.peer().allows_direct_copy()) {
        header.type = FrameType::write_offer;
        return offer(work, header);
    }
    if (!copy_if_better(work)) return Step::blocked;

    const bool with_immediate = work.operation == Operation::write_immediate;
    header.type = FrameType::write;
    // Even a suppressed one, since the peer may yet refuse it, or close before it comes to it.
    if (stream(work, header, !with_immediate) == Step::blocked) return Step::blocked;
    writes_end_ = channel_.out.tail();
    if (!with_immediate) return Step::sent;

    if (!channel_.out.has_room(0)) return Step::blocked;
    header.type = FrameType::immediate;
    header.flags |= FrameHeader::kNotify;
    publish(header, work.immediate);
    ++messages_;
    work.end_mark = channel_.out.tail();
    return Step::sent;
}

Requester::Step Requester::send_read(Work& work) noexcept {
    if (!copy_if_better(work)) return Step::blocked;
    return stream(work, {.type = FrameType::read, .key = WireKey(work.remote_key)}, true);
}

Requester::Step Requester::send_atomic(Work& work) noexcept {
    if (!channel_.out.has_room(sizeof(Operands))) return Step::blocked;
    const Operands operands{work.add_or_compare, work.swap};
    std::memcpy(channel_.out.next_payload(sizeof operands), &operands, sizeof operands);
    const bool adds = work.operation == Operation::fetch_add;
    publish({.type = adds ? FrameType::fetch_add : FrameType::compare_swap,
             .flags = FrameHeader::kNotify,
             .size = sizeof operands,
             .key = WireKey(work.remote_key)},
            work.remote_address);
    work.end_mark = channel_.out.tail();
    return Step::sent;
}

// It is in effect already, but its success also vouches for the writes before it.
Requester::Step Requester::send_bind(Work& work) noexcept {
    if (are_writes_placed() || SendQueue::is_suppressed(work)) return Step::sent;
    if (!channel_.out.has_room(0)) return Step::blocked;
    publish({.type = FrameType::nothing, .flags = FrameHeader::kNotify}, 0);
    work.end_mark = channel_.out.tail();
    return Step::sent;
}

bool Requester::should_offer(const Work& work) const noexcept {
    // Relaxed: a hint.
    return work.length >= kLeastDirectBytes && !begun_ && bytes_copied_ == 0 &&
           channel_.other().can_copy.load(std::memory_order_relaxed) != 0;
}

// Nothing follows an offer until it is answered, since it may have to go through the ring after
// all.
Requester::Step Requester::offer(Work& work, FrameHeader header) noexcept {
    if (!channel_.out.has_room(0)) return Step::blocked;
    prepare_offer(channel_, work);
    header.flags |= FrameHeader::kNotify;
    publish(header, header.type == FrameType::write_offer ? work.remote_address : 0);
    begun_ = offered_ = true;
    return Step::blocked;
}

// Reads or writes the peer's memory from here, if the request is large or nobody there is polling.
// What it leaves unsent is for the ring. False if it must wait for the ring to drain, or for the
// next turn.
bool Requester::copy_if_better(Work& work) noexcept {
    const bool large = work.length >= kLeastDirectBytes;
    if (begun_ || work.length == 0) return true;
    // It must not overtake what is in the ring, nor finish before the replies to that.
    RingWriter& out = channel_.out;
    const bool is_drained =
        (out.released() == out.tail() || out.consumed() == out.tail()) && !has_replies_due();
    if (is_drained && !large && try_mapped(channel_, work)) return mark_copied(work);
    if ((!large && will_peer_look()) || !can_copy(work)) return true;
    if (!is_drained) {
        if (!large) return true;
        if (noticed_end_ != out.tail() && out.has_room(0)) {
            publish({.type = FrameType::nothing, .flags = FrameHeader::kNotify}, 0);
        }
        return false;
    }

    while (bytes_copied_ < work.length) {
        if (!channel_.may_copy()) return false;
        const std::uint32_t size = next_piece(work.length - bytes_copied_, PollGroup::kTurnBytes);
        if (!copy_part(work, bytes_copied_, size)) return true;
        bytes_copied_ += size;
    }
    record_.note_direct_copy();
    return mark_copied(work);
}

bool Requester::mark_copied(const Work& work) noexcept {
    begun_ = true;
    bytes_sent_ = work.length;
    return true;
}

bool Requester::can_copy(const adapter::Request& request) const noexcept {
    const adapter::Segment remote = remote_segment_of(request);
    return can_copy_directly(channel_, {&remote, 1});
}

bool Requester::copy_part(const adapter::Request& request, std::uint32_t offset,
                          std::uint32_t size) noexcept {
    const bool writing = request.operation != Operation::read;
    const adapter::Segment remote = remote_segment_of(request);
    return is_permitted(request) &&
           copy_directly(channel_, writing ? Direction::to_peer : Direction::from_peer,
                         {request.segments, offset}, {{&remote, 1}, offset}, size,
                         (writing || kIsWeaklyOrdered) && offset + size == request.length);
}

bool Requester::has_replies_due() noexcept {
    for (std::uint32_t i = 0; i < sent_; ++i) {
        const Work& work = requests_[i];
        if (has_reply(work.operation) && work.end_mark != kNeedsNoAcknowledgement) return true;
    }
    return false;
}

// Puts what is left of the request in the ring, as one frame at least.
Requester::Step Requester::stream(Work& work, FrameHeader header, bool acknowledged) noexcept {
    RingWriter& out = channel_.out;
    while (!begun_ || bytes_sent_ < work.length) {
        const std::uint32_t size = next_piece(work.length - bytes_sent_, kMaxPayload);
        if (!out.has_room(size) || !channel_.may_copy()) return Step::blocked;
        channel_.group().spend(size);
        if (header.type != FrameType::read) {
            gather(work.segments, bytes_sent_, out.next_payload(size), size);
        }
        header.size = size;
        if (acknowledged && bytes_sent_ + size == work.length) header.flags |= FrameHeader::kNotify;
        const bool will_be_seen =
            publish(header, header.type == FrameType::send ? queue_pair_.receives_posted()
                                                           : work.remote_address + bytes_sent_);
        begun_ = true;
        bytes_sent_ += size;
        work.end_mark = acknowledged || !will_be_seen ? out.tail() : kNeedsNoAcknowledgement;
    }
    return Step::sent;
}

}  // namespace dapple::soft::shm
