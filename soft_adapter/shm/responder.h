#pragma once

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/channel/look_pacer.h"
#include "soft_adapter/shm/receive_credit.h"
#include "soft_adapter/shm/requester.h"
#include "soft_adapter/shm/transfer.h"

namespace dapple::soft::shm {

// The half of a connection that acts on the peer's frames, in order. It trusts none of them.
// Replies go in the frame that asked, so they never queue behind this side's own requests.
class Responder final : public DirectSource {
public:
    Responder(ConnectedQueuePair& queue_pair, Channel& channel, Requester& requester,
              ReceiveCredit& credit) noexcept
        : queue_pair_(queue_pair),
          keys_(queue_pair.engine().keys()),
          channel_(channel),
          requester_(requester),
          credit_(credit) {}

    // The short path of a poll, for a short message that ends its sender's turn. Any other is
    // likely to have more behind it. It may fail though there is one. A lane's message goes to its
    // reader, and counts as a failure.
    template <typename Give>
    bool try_take(const Give& give) noexcept;

    // For a poll that is one of many: it may leave frames for the next. False if it took none.
    bool poll() noexcept {
        if (is_in_batches_) return poll_stream();
        return look(false) && take_frames(Haste::paced, kFramesOfAStream);
    }
    // Takes all that it can. False if that was nothing.
    bool drain() noexcept {
        // Frames that come after these bring a notice of their own, or find us watching.
        return channel_.in.has_frame() && take_frames(Haste::all_now, kRingFrames);
    }

    // A message is waiting for a receive, or for the key that it names to be revoked.
    bool is_starved() const noexcept { return starved_; }

    // A frame was refused, so the connection must break.
    bool has_failed() const noexcept { return failed_; }

private:
    static constexpr std::uint32_t kFramesOfAStream = 8;  // with none of ours among them
    static constexpr std::uint32_t kLongestStreamed = 256;

    enum class Haste : bool { paced, all_now };
    enum class Step : std::uint8_t {
        blocked,
        consumed,
        streamed,    // consumed; it was short, and its sender does not wait to hear of it
        turn_ended,  // consumed, and its sender now waits for an answer
    };

    bool is_between_messages() const noexcept {
        return bytes_received_ == 0 && !starved_ && !invalidated_;
    }
    bool is_streaming() const noexcept { return unanswered_ >= kFramesOfAStream; }

    // Polling, in responder_poll.cc and below.
    bool look(bool may_wait) noexcept;
    bool poll_stream() noexcept;
    bool take_frames(Haste haste, std::uint32_t most, std::uint32_t known = 0) noexcept;
    const adapter::Receive* simple_receive() const noexcept;
    static bool is_short_message(const Inbound& frame, std::uint8_t flags,
                                 std::uint32_t room = kInlineBytes) noexcept {
        return frame.type == FrameType::send && frame.flags == flags &&
               frame.size == frame.length && frame.length <= std::min(room, kInlineBytes);
    }
    std::uint32_t take_short_messages(std::uint32_t most, std::uint32_t known) noexcept;
    std::uint32_t read_short_messages(std::uint32_t most, std::uint32_t known) noexcept;
    void try_to_read_turn() noexcept;
    void note_taken(std::uint32_t frames, Step last) noexcept;

    Step take_any(RingReader& in) noexcept;
    Step act_on(const Inbound& frame) noexcept;
    Step on_send(const Inbound& frame) noexcept;
    Step on_lane_message(const Inbound& frame) noexcept;
    Step on_uncommon(const Inbound& frame) noexcept;
    Step on_send_offer(const Inbound& frame) noexcept;
    Step on_write_offer(const Inbound& frame) noexcept;
    Step on_immediate(const Inbound& frame) noexcept;
    Step on_atomic(const Inbound& frame) noexcept;

    const adapter::Receive* receive_for(const Inbound& frame) noexcept;
    [[gnu::cold]] bool invalidate(RemoteKey key) noexcept;
    Step finish_message(const Inbound& frame) noexcept;
    bool permits(const Inbound& frame, std::uint32_t bytes, Access access) const noexcept {
        return keys_.permits(frame.key.host(), frame.address, bytes, access, queue_pair_.origin());
    }
    [[gnu::cold]] Step refuse(DAT_DTO_COMPLETION_STATUS status) noexcept;

    ConnectedQueuePair& queue_pair_;
    const KeyView& keys_;
    Channel& channel_;
    Requester& requester_;
    ReceiveCredit& credit_;
    OfferTaker offer_;
    std::uint32_t bytes_received_ = 0;      // of the current message
    std::optional<RemoteKey> invalidated_;  // by it
    std::uint32_t unanswered_ = 0;          // frames since we sent any
    LookPacer pacer_;
    bool expects_short_turn_ = false;  // the last was one, so it is between messages
    bool is_in_batches_ = false;
    bool starved_ = false;
    bool failed_ = false;
};

[[gnu::always_inline]] inline bool Responder::look(bool may_wait) noexcept {
    if (pacer_.holds_off(may_wait)) return false;
    if (channel_.in.has_frame()) [[likely]] {
        return true;
    }
    pacer_.note_miss();
    channel_.in.await_payload();
    return false;
}

// The next receive, if it is the queue pair's own and has one good segment.
[[gnu::always_inline]] inline const adapter::Receive* Responder::simple_receive() const noexcept {
    const ReceiveQueue& receives = queue_pair_.receives();
    if (receives.empty()) [[unlikely]] {
        return nullptr;
    }
    const adapter::Receive& receive = receives.front();
    if (receive.segments.size() != 1 || !keys_.is_live(RemoteKey{receive.segments[0].lmr_context}))
        [[unlikely]] {
        return nullptr;
    }
    return &receive;
}

[[gnu::always_inline]] inline void Responder::note_taken(std::uint32_t frames, Step last) noexcept {
    channel_.in.acknowledge();
    unanswered_ = requester_.note_answer() ? frames : std::min(unanswered_ + frames, kRingFrames);
    if (last == Step::turn_ended) pacer_.await_next_turn();
}

[[gnu::always_inline]] inline void Responder::try_to_read_turn() noexcept {
    adapter::LaneObserver& reader = *queue_pair_.message_reader();
    RingReader& in = channel_.in;
    if (!look(true) || !in.has_firm_frame()) return;
    const Inbound frame = in.peek_short();
    if (!is_short_message(frame, FrameHeader::kEndsTurn)) [[unlikely]] {
        return;
    }
    reader.on_message({frame.payload, frame.length});
    in.pop_short();
    channel_.note_traffic();
    note_taken(1, Step::turn_ended);
}

// All that can be done before the frame comes is done before the look.
template <typename Give>
[[gnu::always_inline]] inline bool Responder::try_take(const Give& give) noexcept {
    if (!expects_short_turn_) return false;
    Channel& channel = channel_;
    channel.group().begin_turn();
    const adapter::Receive* receive = simple_receive();
    if (receive == nullptr) {
        if (queue_pair_.message_reader() != nullptr) try_to_read_turn();
        return false;
    }
    std::byte* const buffer = bytes_at(receive->segments[0].virtual_address);
    ReceiveQueue& receives = queue_pair_.receives();

    if (!look(true) || !channel.in.has_firm_frame()) return false;
    const Inbound frame = channel.in.peek_short();
    if (!is_short_message(frame, FrameHeader::kEndsTurn, receive->length)) [[unlikely]] {
        return false;
    }
    place_last(buffer, frame.payload, frame.length);
    give(receives.hand_over_oldest({adapter::Operation::receive, frame.length, 0, false}));
    requester_.learn_credit(static_cast<std::uint32_t>(frame.address));
    channel.in.pop_short();
    channel.note_traffic();
    note_taken(1, Step::turn_ended);
    return true;
}

}  // namespace dapple::soft::shm
