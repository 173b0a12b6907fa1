#include "soft_adapter/shm/responder.h"

namespace dapple::soft::shm {

using adapter::Operation;

Responder::Step Responder::on_uncommon(const Inbound& frame) noexcept {
    switch (frame.type) {
        case FrameType::read:
            if (!permits(frame, frame.size, DAT_MEM_PRIV_REMOTE_READ_FLAG)) break;
            std::copy_n(bytes_at(frame.address), frame.size, frame.payload);
            fence_if_weakly_ordered();  // a read of a flag comes before a later read of its data
            return Step::consumed;
        case FrameType::fetch_add:
        case FrameType::compare_swap:
            return on_atomic(frame);
        case FrameType::immediate:
            return on_immediate(frame);
        case FrameType::send_offer:
            return on_send_offer(frame);
        case FrameType::write_offer:
            return on_write_offer(frame);
        case FrameType::nothing:
            return Step::consumed;
        default:
            return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    }
    return refuse(DAT_DTO_ERR_REMOTE_ACCESS);
}

bool Responder::invalidate(RemoteKey key) noexcept {
    using enum ConnectedQueuePair::Invalidation;
    const auto outcome = queue_pair_.invalidate(key);
    if (outcome == done) invalidated_ = key;
    if (outcome == refused) refuse(DAT_DTO_ERR_REMOTE_ACCESS);
    starved_ = outcome == pending;
    return outcome == done;
}

// Null if the message cannot be placed now.
[[gnu::always_inline]] inline const adapter::Receive* Responder::receive_for(
    const Inbound& frame) noexcept {
    const adapter::Receive* receive = queue_pair_.next_receive();
    starved_ = receive == nullptr;
    if (starved_) return nullptr;
    if (const auto status = queue_pair_.fitness(*receive, frame.length);
        status != DAT_DTO_SUCCESS) {
        queue_pair_.receives().fail_oldest(status);
        refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
        return nullptr;
    }
    const bool must_invalidate = (frame.flags & FrameHeader::kInvalidate) != 0 && !invalidated_;
    return !must_invalidate || invalidate(frame.key.host()) ? receive : nullptr;
}

[[gnu::always_inline]] inline Responder::Step Responder::finish_message(
    const Inbound& frame) noexcept {
    Arrival arrival{Operation::receive, frame.length, 0,
                    (frame.flags & FrameHeader::kSolicited) != 0};
    if (invalidated_) [[unlikely]] {
        arrival.operation = Operation::receive_invalidate;
        arrival.detail = adapter::value_of(*std::exchange(invalidated_, std::nullopt));
    }
    bytes_received_ = 0;
    queue_pair_.receives().finish_oldest(arrival);
    return Step::consumed;
}

[[gnu::always_inline]] inline Responder::Step Responder::on_send(const Inbound& frame) noexcept {
    if (std::uint64_t{bytes_received_} + frame.size > frame.length) [[unlikely]] {
        return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    }
    const adapter::Receive* receive = receive_for(frame);
    if (receive == nullptr) return Step::blocked;
    requester_.learn_credit(static_cast<std::uint32_t>(frame.address));
    scatter(receive->segments, bytes_received_, frame.payload, frame.size);
    bytes_received_ += frame.size;
    return bytes_received_ == frame.length ? finish_message(frame) : Step::consumed;
}

[[gnu::always_inline]] inline Responder::Step Responder::on_lane_message(
    const Inbound& frame) noexcept {
    if (frame.size != frame.length) return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    queue_pair_.message_reader()->on_message({frame.payload, frame.length});
    return Step::consumed;
}

[[gnu::always_inline]] inline Responder::Step Responder::act_on(const Inbound& frame) noexcept {
    if (frame.payload == nullptr) [[unlikely]] {
        return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    }
    if (frame.type == FrameType::send) {
        return queue_pair_.message_reader() == nullptr ? on_send(frame) : on_lane_message(frame);
    }
    if (frame.type != FrameType::write)
        return on_uncommon(Inbound(frame));  // keeps it in registers
    if (!permits(frame, frame.size, DAT_MEM_PRIV_REMOTE_WRITE_FLAG)) {
        return refuse(DAT_DTO_ERR_REMOTE_ACCESS);
    }
    place_last(bytes_at(frame.address), frame.payload, frame.size);
    return Step::consumed;
}

[[gnu::noinline]] Responder::Step Responder::take_any(RingReader& in) noexcept {
    const Inbound frame = in.peek();
    if (act_on(frame) == Step::blocked) return Step::blocked;
    channel_.group().spend(frame.size);
    if (is_streaming() || frame.size > kLongestLeftShared) {
        in.take_frame_line();
        const bool holds_no_reply = frame.type == FrameType::send || frame.type == FrameType::write;
        if (holds_no_reply) in.take_lines(frame.payload, frame.size);
    }
    in.pop(frame);
    if (frame.size > kInlineBytes && is_streaming()) in.prefetch_payloads();
    const bool is_awaited = (frame.flags & FrameHeader::kNotify) != 0;
    if (is_awaited) {
        if (frame.type == FrameType::send) credit_.on_acknowledged_send(frame.length);
        in.acknowledge();
        channel_.notify();
    }
    if ((frame.flags & FrameHeader::kEndsTurn) != 0) return Step::turn_ended;
    return !is_awaited && frame.size <= kLongestStreamed ? Step::streamed : Step::consumed;
}

Responder::Step Responder::on_send_offer(const Inbound& frame) noexcept {
    if (frame.length < kLeastDirectBytes || bytes_received_ != 0) {
        return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    }
    const adapter::Receive* receive = receive_for(frame);
    if (receive == nullptr) return Step::blocked;
    const auto outcome = offer_.take(channel_, receive->segments, frame.length);
    if (outcome == OfferTaker::Outcome::waiting) return Step::blocked;
    return outcome == OfferTaker::Outcome::placed ? finish_message(frame) : Step::consumed;
}

Responder::Step Responder::on_write_offer(const Inbound& frame) noexcept {
    if (frame.length < kLeastDirectBytes) return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    if (!permits(frame, frame.length, DAT_MEM_PRIV_REMOTE_WRITE_FLAG)) {
        return refuse(DAT_DTO_ERR_REMOTE_ACCESS);
    }
    const adapter::Segment target{frame.address, frame.length, adapter::value_of(frame.key.host())};
    const auto outcome = offer_.take(channel_, {&target, 1}, frame.length);
    return outcome == OfferTaker::Outcome::waiting ? Step::blocked : Step::consumed;
}

Responder::Step Responder::on_immediate(const Inbound& frame) noexcept {
    if (bytes_received_ != 0) return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    starved_ = queue_pair_.next_receive() == nullptr;
    if (starved_) return Step::blocked;
    queue_pair_.receives().finish_oldest({Operation::receive_write_immediate, frame.length,
                                          static_cast<std::uint32_t>(frame.address),
                                          (frame.flags & FrameHeader::kSolicited) != 0});
    return Step::consumed;
}

Responder::Step Responder::on_atomic(const Inbound& frame) noexcept {
    Operands operands{};
    if (frame.size != sizeof operands || frame.address % sizeof(std::uint64_t) != 0) {
        return refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    }
    if (!permits(frame, sizeof(std::uint64_t), DAT_IB_MEM_PRIV_REMOTE_ATOMIC)) {
        return refuse(DAT_DTO_ERR_REMOTE_ACCESS);
    }
    std::memcpy(&operands, frame.payload, sizeof operands);
    const std::uint64_t old =
        frame.type == FrameType::fetch_add
            ? fetch_add_at(frame.address, operands.add_or_compare)
            : compare_swap_at(frame.address, operands.add_or_compare, operands.swap);
    std::memcpy(frame.payload, &old, sizeof old);
    return Step::consumed;
}

Responder::Step Responder::refuse(DAT_DTO_COMPLETION_STATUS status) noexcept {
    // Relaxed: our Ending publishes it.
    channel_.own().refusal.store(status, std::memory_order_relaxed);
    failed_ = true;
    return Step::blocked;
}

}  // namespace dapple::soft::shm
