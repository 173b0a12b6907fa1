#pragma once

#include <optional>

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/channel/mapped_access.h"
#include "soft_adapter/shm/channel/turn_marker.h"
#include "soft_adapter/shm/patience.h"

namespace dapple::soft::shm {

// The half of a connection that carries out a queue pair's requests.
//
// A request is done when its effect is certain. A write, read or atomic is done once the peer has
// consumed its frames. A send is done as soon as it is in the ring, if the peer is known to have a
// receive that is long enough, has placed the writes before it, and has not begun to close; so the
// usual send needs no acknowledgement.
class Requester final : public DirectLink {
public:
    Requester(QueuePair& queue_pair, Channel& channel) noexcept
        : queue_pair_(queue_pair), requests_(queue_pair.requests()), channel_(channel) {}

    bool try_now(const adapter::Request& request) noexcept override;
    adapter::Sent try_send(const adapter::MessageHead& head,
                           std::span<const std::byte> rest) noexcept override;

    // The usual case of try_now(), for a send of one segment. These conditions let the compiler
    // drop every call and most branches from put_message().
    [[gnu::always_inline]] bool is_short_message(const adapter::Request& request) noexcept {
        return is_copied_in_registers(request.length) &&
               (channel_.out.tail() != short_end_ || find_short_end()) &&
               fits_receive(request.length);
    }
    // False if the peer is closing. The request is then queued, to learn its fate.
    bool put_message(const adapter::Request& request) noexcept;

    // The usual case of try_send(), in which the message fits in its frame.
    [[gnu::always_inline]] adapter::Sent try_short_send(const adapter::MessageHead& head,
                                                        std::span<const std::byte> rest) noexcept {
        const bool is_short = is_copied_in_registers(rest.size()) &&
                              rest.size() <= kInlineBytes - head.size &&
                              (channel_.out.tail() != short_end_ || find_short_end());
        return is_short ? put_message(head, rest) : adapter::Sent::declined;
    }

    // The usual case for a write of one segment, if the peer maps its regions.
    [[gnu::always_inline]] bool try_short_write(const adapter::Request& request) noexcept {
        const RingWriter& out = channel_.out;
        return out.released() == out.tail() && try_short_mapped_write(channel_, request);
    }

    // False if nothing could be done.
    bool advance() noexcept;
    // The same for a post, which need not look for acknowledgements.
    void transmit() noexcept;
    // For a poll that has found the queue empty.
    void note_idle() noexcept { is_in_burst_ = false; }

    // For a one-sided request that has just been posted: whether its post should stay to see it
    // taken. It then stays while needs_watching(), and each advance() brings the end nearer.
    bool should_watch() noexcept;
    bool needs_watching() const noexcept;

    // See Link.
    bool is_success_due() noexcept;

    // The peer has closed. Finishes what it consumed, and fails what it refused.
    void settle() noexcept;

    // The peer has posted at least this many receives.
    void learn_credit(std::uint32_t receives_posted) noexcept {
        if (gets_credit_ && is_before(credit_, receives_posted)) credit_ = receives_posted;
    }

    // A frame has come from the peer. True if we had sent any since its last.
    bool note_answer() noexcept {
        if (is_in_burst_ && requests_.empty()) is_in_burst_ = false;
        return marker_.note_answer(channel_.out);
    }

    // A request has failed, so the connection must break.
    bool has_failed() const noexcept { return requests_.has_failed(); }

private:
    enum class Step : std::uint8_t { sent, blocked };

    bool send_all() noexcept;
    bool collect() noexcept;
    void collect_reply(const Work& work, std::uint32_t consumed) noexcept;
    void finish_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept;

    Step send_next(Work& work) noexcept;
    bool is_permitted(const adapter::Request& request) const noexcept;
    DAT_DTO_COMPLETION_STATUS check(const adapter::Request& request) const noexcept;
    Step send_message(Work& work) noexcept;
    Step send_write(Work& work) noexcept;
    Step send_read(Work& work) noexcept;
    Step send_atomic(Work& work) noexcept;
    Step send_bind(Work& work) noexcept;
    Step offer(Work& work, FrameHeader header) noexcept;
    Step stream(Work& work, FrameHeader header, bool acknowledged) noexcept;
    bool should_offer(const Work& work) const noexcept;
    bool copy_if_better(Work& work) noexcept;
    bool can_copy(const adapter::Request& request) const noexcept;
    bool copy_part(const adapter::Request& request, std::uint32_t offset,
                   std::uint32_t size) noexcept;
    bool has_replies_due() noexcept;
    bool mark_copied(const Work& work) noexcept;
    void mark_sent() noexcept;
    void conclude_offer() noexcept;

    bool try_one_sided_now(const adapter::Request& request) noexcept;
    bool will_peer_look() const noexcept {
        return channel_.peer().is_attended() && !record_.is_in_doubt();
    }

    // In requester_watch.cc.
    bool check_on_peer() noexcept;
    std::optional<Clock::duration> cost_of_recall() const noexcept;
    void recall() noexcept;

    bool has_credit() noexcept;
    bool find_room(std::uint32_t size) noexcept;
    bool find_short_end() noexcept;
    // With credit, whether its receive is sure to take a message of that length. Relaxed: the count
    // of receives published it.
    bool fits_receive(std::uint32_t length) const noexcept {
        return length <= channel_.other().shortest_receive.load(std::memory_order_relaxed);
    }
    bool are_writes_placed() const noexcept {
        return channel_.out.tail() - writes_end_ >= channel_.out.tail() - channel_.out.released();
    }
    FrameHeader message_header(const adapter::Request& request) const noexcept;
    adapter::Sent put_message(const adapter::MessageHead& head,
                              std::span<const std::byte> rest) noexcept;
    bool publish(FrameHeader header, std::uint64_t address) noexcept;
    bool publish_only(FrameHeader header, std::uint64_t address) noexcept;

    QueuePair& queue_pair_;
    SendQueue& requests_;
    Channel& channel_;

    TurnMarker marker_;
    std::uint32_t short_end_ = 0;  // frames before it may be short messages, with no more checks
    bool gets_credit_ = false;
    std::uint32_t credit_ = 0;       // the peer's count of receives, as far as we know it
    std::uint32_t messages_ = 0;     // how many of them we have used
    std::uint32_t writes_end_ = 0;   // the frame after the last write that finished unacknowledged
    std::uint32_t noticed_end_ = 0;  // the frame after the last that asked for a notice

    std::uint32_t sent_ = 0;  // requests that are wholly in the ring
    // Of the request after those:
    bool begun_ = false;
    bool offered_ = false;
    bool unconfirmed_ = false;  // try_now() put it in the ring, and it is not yet done
    std::uint32_t bytes_sent_ = 0;
    std::uint32_t bytes_copied_ = 0;  // directly, before it counts as begun

    Stall stall_;
    PollingRecord record_;
    bool is_in_burst_ = false;  // the program has not been idle since its last one-sided request

    // Of the oldest request's reply:
    std::uint32_t replies_taken_ = 0;
    std::uint32_t bytes_taken_ = 0;
};

// False if the peer is closing, and may never see the frame.
[[gnu::always_inline]] inline bool Requester::publish_only(FrameHeader header,
                                                           std::uint64_t address) noexcept {
    Channel& channel = channel_;  // or it is loaded again after each store to the frame
    RingWriter& out = channel.out;
    if (marker_.is_turn_ending(out)) {
        header.flags |= FrameHeader::kEndsTurn;
        out.publish(header, address);
        marker_.end_turn(out, header.size);
    } else {
        out.publish(header, address);
        marker_.go_on(out, header.size);
    }
    return channel.notify();
}

// False if there is no room, no credit, or a write that must be placed first.
[[gnu::always_inline]] inline bool Requester::find_short_end() noexcept {
    const RingWriter& out = channel_.out;
    if (!is_before(messages_, credit_) || !are_writes_placed()) return false;
    short_end_ = out.tail() + std::min(out.free_frames(), credit_ - messages_);
    return short_end_ != out.tail();
}

[[gnu::always_inline]] inline FrameHeader Requester::message_header(
    const adapter::Request& request) const noexcept {
    FrameHeader header{.type = FrameType::send, .length = request.length};
    if ((request.flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0) {
        header.flags = FrameHeader::kSolicited;
    }
    return header;
}

[[gnu::always_inline]] inline bool Requester::put_message(
    const adapter::Request& request) noexcept {
    FrameHeader header = message_header(request);
    header.size = request.length;
    const std::uint32_t receives_posted = queue_pair_.receives_posted();
    ++messages_;
    gather(request.segments, 0, channel_.out.next_payload(header.size), header.size);
    if (publish_only(header, receives_posted)) [[likely]] {
        return true;
    }
    unconfirmed_ = true;
    return false;
}

[[gnu::always_inline]] inline adapter::Sent Requester::put_message(
    const adapter::MessageHead& head, std::span<const std::byte> rest) noexcept {
    const auto size = static_cast<std::uint32_t>(head.size + rest.size());
    ++messages_;
    std::byte* const payload = channel_.out.next_payload(size);
    // Word by word, as they were made: a wider load would wait for those stores.
    const auto put_word = [&](std::size_t index) {
        const std::uint64_t word = in_register(head.words[index].raw());
        std::memcpy(payload + index * sizeof word, &word, sizeof word);
    };
    put_word(0);
    put_word(1);
    if (head.size == sizeof head.words) put_word(2);
    if (!rest.empty()) copy_bytes(payload + head.size, rest.data(), rest.size());
    const FrameHeader header{
        .type = FrameType::send, .size = static_cast<std::uint16_t>(size), .length = size};
    return publish_only(header, 0) ? adapter::Sent::yes : adapter::Sent::in_doubt;
}

}  // namespace dapple::soft::shm
