#include "dapl/tagged/outbox.h"

#include <algorithm>
#include <cstring>
#include <functional>

namespace dapple::tagged {

// Sends that have finished unknown to us must not cost the program any of its depth.
Outbox::Outbox(const Settings& settings, Lanes& lanes, Flow& flow)
    : lanes_(lanes),
      flow_(flow),
      ep_(settings.ep),
      completions_(*settings.completions, settings.shape.depth + kLongestRun),
      packet_shape_{completions_.credits().limit + kMostOwn,
                    std::min(settings.shape.segments + 1, settings.device_segments)},
      records_({packet_shape_.depth, settings.shape.segments + 1}),
      buffers_(*settings.domain, packet_shape_.depth, kBufferBytes) {}

void Outbox::start(std::uint32_t packet_bytes) noexcept {
    eager_bytes_ = packet_bytes - Header::kLongest;
}

// Posting.

bool Outbox::send(const Outgoing& message) noexcept {
    if (completions_.credits().are_spent()) return false;
    if (message.segments.size() != 1 ||
        !try_at_once(message, std::mem_fn(&adapter::Lane::try_send)))
        enqueue(message);
    return true;
}

void Outbox::enqueue(const Outgoing& message) noexcept {
    ++completions_.credits().used;
    Send& send = records_.take();
    send.header = header_of(message);
    send.cookie = message.cookie;
    send.reports = message.reports;
    send.is_own = false;
    if (message.reports == Reports::nothing) {
        send.segment_count = 0;
        gather(message.segments, 0,
               buffers_.at(records_.number_of(send)) + encode(send.header).size, message.length);
    } else {
        send.segment_count = message.segments.size();
        std::ranges::copy(message.segments, send.segments + 1);
    }
    if (is_closed_) return finish(send, DAT_DTO_ERR_FLUSHED);

    const Lanes::Turn turn(lanes_);
    queued_.push_back(send);
    lanes_.note_work();
}

void Outbox::post_what_is_due() noexcept {
    while (lanes_.is_running() && !cleared_.empty() && bulk_sends_ < Lanes::kBulkDepth) {
        post_bulk(take_first(cleared_));
    }
    while (lanes_.is_running() && !queued_.empty() && start_next()) {
    }
    if (reports_drain_ && await_drain()) lanes_.ask_for_review();
}

// False if it must wait.
bool Outbox::start_next() noexcept {
    Send& send = queued_.front();
    const bool goes_whole =
        send.header.length <= eager_bytes_ && send.segment_count < packet_shape_.segments;
    const std::uint32_t cost = Terms::cost_of(goes_whole ? send.header.length : 0);
    if (!flow_.allows(cost) || !(goes_whole || can_send_own())) return false;
    queued_.pop_front();
    if (goes_whole) {
        flow_.spend(cost);
        post_packet(send);
        return true;
    }
    send.header.type = Type::announcement;
    send.header.number = records_.number_of(send);
    send.awaits_clearance = true;
    announced_.push_back(send);
    send_own(send.header, cost);
    return true;
}

void Outbox::send_own(const Header& header, std::uint32_t cost) noexcept {
    flow_.spend(cost);
    if (settle(lanes_.messages->try_send(encode(header), {})) || !lanes_.is_running()) return;
    ++own_packets_;
    Send& send = records_.take();
    send.header = header;
    send.segment_count = 0;
    send.reports = Reports::nothing;
    send.is_own = true;
    post_packet(send);
}

void Outbox::post_packet(Send& send) noexcept {
    const std::uint32_t number = records_.number_of(send);
    const adapter::MessageHead head = encode(send.header);
    std::memcpy(buffers_.at(number), head.words.data(), head.size);
    const std::uint32_t length = head.size + (send.is_own ? 0 : send.header.length);
    send.segments[0] = buffers_.segment(number, send.segment_count != 0 ? head.size : length);

    const bool is_signalled = send.reports == Reports::all || unsignalled_ + 1 == kLongestRun;
    unsignalled_ = is_signalled ? 0 : unsignalled_ + 1;
    in_packets_.push_back(send);
    lanes_.messages->post(adapter::Request{
        .operation = adapter::Operation::send,
        .flags = is_signalled ? std::uint8_t{} : std::uint8_t{DAT_COMPLETION_SUPPRESS_FLAG},
        .length = length,
        .segments = {send.segments, send.segment_count + 1},
        .cookie = number});
}

void Outbox::post_bulk(Send& send) noexcept {
    const std::span segments(send.segments + 1, send.segment_count);
    adapter::Request request{.operation = adapter::Operation::send, .segments = segments};
    shorten(request, send.cleared_length, segments);
    ++bulk_sends_;
    in_bulk_.push_back(send);
    lanes_.bulk->post(request);
}

// Completing.

bool Outbox::on_clearance(const Header& clearance) noexcept {
    Send* send = records_.find(clearance.number);
    if (send == nullptr || !send->awaits_clearance || clearance.length > send->header.length) {
        return false;
    }
    send->awaits_clearance = false;
    send->cleared_length = clearance.length;
    unlist(*send);
    cleared_.push_back(*send);
    return true;
}

// Those before it had no completions, and so have succeeded.
void Outbox::on_packet_finished(const adapter::Completion& completion) noexcept {
    const bool was_held_up = own_packets_ == kMostOwn;
    for (bool is_last = false; !is_last;) {
        Send& send = take_first(in_packets_);
        is_last = records_.number_of(send) == completion.cookie;
        finish(send, is_last ? completion.status : DAT_DTO_SUCCESS);
    }
    if (was_held_up) lanes_.note_work();
}

void Outbox::on_bulk_finished(const adapter::Completion& completion) noexcept {
    --bulk_sends_;
    finish(take_first(in_bulk_), completion.status);
    if (!cleared_.empty()) lanes_.note_work();
}

void Outbox::finish(Send& send, DAT_DTO_COMPLETION_STATUS status) noexcept {
    if (send.is_own) {
        --own_packets_;
    } else if (is_told(send.reports, status)) {
        report(send.header, send.cookie, status);
    } else {
        --completions_.credits().used;
    }
    send.awaits_clearance = false;
    records_.give_back(send);
}

void Outbox::close() noexcept {
    is_closed_ = true;
    while (!in_packets_.empty()) finish(take_first(in_packets_), DAT_DTO_SUCCESS);
    for (List<Send>* sends : {&cleared_, &announced_, &queued_}) {
        while (!sends->empty()) finish(take_first(*sends), DAT_DTO_ERR_FLUSHED);
    }
}

}  // namespace dapple::tagged
