#include "dapl/tagged/channel.h"

#include <algorithm>

namespace dapple::tagged {

using queues::ReentrantLock;

Channel::Channel(Ia& ia, const Settings& settings, const Observers& observers)
    : settings_(settings),
      tie_({&core_of(*settings.receive_completions).domain(),
            &core_of(*settings.request_completions).domain()}),
      flow_({ia.capabilities().lane_buffers, ia.capabilities().lane_buffer_bytes, Terms::kOwnRoom}),
      lanes_(*this, observers.review),
      source_(ia,
              {settings.ep, false, settings.zone, settings.receive_completions, settings.receives}),
      outbox_({settings.ep, settings.domain, &core_of(*settings.request_completions),
               settings.requests, ia.capabilities().max_segments},
              lanes_, flow_),
      inbox_(source_, lanes_, flow_, outbox_) {
    lanes_.messages = ia.transport().create_lane({.domain = settings.domain,
                                                  .served_by = settings.receive_completions,
                                                  .requests = outbox_.packet_shape(),
                                                  .receives = {0, 1},
                                                  .connection_observer = &observers.messages,
                                                  .observer = this});
    lanes_.bulk =
        ia.transport().create_lane({.domain = settings.domain,
                                    .served_by = settings.receive_completions,
                                    .requests = {Lanes::kBulkDepth, settings.requests.segments},
                                    .receives = {Lanes::kBulkDepth, settings.receives.segments},
                                    .connection_observer = &observers.bulk,
                                    .observer = &bulk_observer_});
    serve_also_by(*settings.request_completions);
}

// The lanes report their last work while all else is whole.
Channel::~Channel() {
    {
        const ReentrantLock lock(source_.domain());
        lanes_.stop();
    }
    lanes_.messages.reset();
    lanes_.bulk.reset();
    close();
}

adapter::QueuePair& Channel::queue_pair(LaneName lane) const noexcept {
    return (lane == LaneName::messages ? lanes_.messages : lanes_.bulk)->queue_pair();
}

void Channel::serve_also_by(adapter::CompletionQueue& queue) const {
    lanes_.messages->serve_also_by(queue);
    lanes_.bulk->serve_also_by(queue);
}

void Channel::join(Source& group) {
    group_tie_.emplace(queues::DomainTie::Members{&source_.domain(), &group.domain()});
    serve_also_by(group.completions());
    const ReentrantLock lock(source_.domain());
    inbox_.join(group);
}

void Channel::start(const Terms& peer) noexcept {
    const ReentrantLock lock(source_.domain());
    const Lanes::Turn turn(lanes_);
    flow_.open(peer);
    outbox_.start(std::min(peer.buffer_bytes, terms().buffer_bytes));
    lanes_.start();
    lanes_.note_work();
}

std::optional<adapter::Cause> Channel::fault() const noexcept {
    const ReentrantLock lock(source_.domain());
    return lanes_.fault();
}

bool Channel::await_drain() noexcept {
    const ReentrantLock lock(source_.domain());
    return outbox_.await_drain();
}

void Channel::close() noexcept {
    const ReentrantLock lock(source_.domain());
    lanes_.stop();
    outbox_.close();
    inbox_.close();
}

bool Channel::has_receives() const noexcept {
    const ReentrantLock lock(source_.domain());
    return !source_.is_idle();
}

bool Channel::has_sends() const noexcept {
    const ReentrantLock lock(source_.domain());
    return queue_pair(LaneName::messages).load().requests != 0 ||
           queue_pair(LaneName::bulk).load().requests != 0 || !outbox_.is_drained();
}

// News from the lanes.

[[gnu::flatten, gnu::hot]] void Channel::on_message(Bytes bytes) noexcept {
    Packet packet;  // decode_plain() fills it
    if (!lanes_.is_running() || !decode_plain(bytes, packet) || !inbox_.try_to_place(packet))
        [[unlikely]] {
        return on_any_packet(bytes);
    }
    count_packet();
}

[[gnu::noinline, gnu::flatten]] void Channel::on_any_packet(Bytes bytes) noexcept {
    Packet packet{};
    if (lanes_.fault() || !decode(bytes, packet)) return lanes_.fail(adapter::Cause::bad_frame);
    const Header& header = packet.header;
    if (header.type == Type::eager || header.type == Type::announcement) {
        if (!inbox_.try_to_place(packet)) inbox_.on_message(packet);
    } else if (header.type == Type::credit ? flow_.take_credit(header)
                                           : outbox_.on_clearance(header)) {
        lanes_.note_work();
    } else {
        lanes_.fail(adapter::Cause::bad_frame);
    }
    count_packet();
}

void Channel::count_packet() noexcept {
    flow_.count_packet();
    if (flow_.is_credit_due()) [[unlikely]] {
        lanes_.note_work();
    }
}

void Channel::on_completion(const adapter::Completion& completion) noexcept {
    outbox_.on_packet_finished(completion);
}

void Channel::BulkObserver::on_completion(const adapter::Completion& completion) noexcept {
    if (completion.operation == adapter::Operation::send) {
        channel.outbox_.on_bulk_finished(completion);
    } else {
        channel.inbox_.on_bulk_finished(completion);
    }
}

// What the peer waits for goes first.
void Channel::post_what_is_due() noexcept {
    if (flow_.is_credit_due() && flow_.allows_credit() && outbox_.can_send_own()) {
        outbox_.send_own(flow_.give_credit());
    }
    inbox_.post_what_is_due();
    outbox_.post_what_is_due();
}

}  // namespace dapple::tagged
