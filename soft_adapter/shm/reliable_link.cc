#include "soft_adapter/shm/reliable_link.h"

namespace dapple::soft::shm {

void ReliableLink::dial(std::uint16_t port, adapter::PrivateData data) {
    Greeting greeting(Greeting::Kind::connect, data);
    greeting.origin = queue_pair_.origin();
    const auto connected = [this](ChannelNumber number, Wiring wiring,
                                  adapter::PrivateData answer) {
        const std::uint16_t local_port = nominal_port(number.value());
        const queues::ReentrantLock lock(queue_pair_.domain());
        open(std::move(number), std::move(wiring));
        dialer_.reset();
        queue_pair_.on_connected(local_port, answer);
    };
    const auto refused = [this](DAT_EVENT_NUMBER event, adapter::PrivateData answer) {
        queue_pair_.on_refused(event, answer);
    };
    dialer_ = std::make_unique<Dialer>(hub_, port, greeting, Dialer::Handlers{connected, refused});
}

void ReliableLink::open(ChannelNumber number, Wiring wiring) {
    open_.emplace(*this, std::move(number), std::move(wiring));
    queue_pair_.offer_requests_to(open_->requester);
}

void ReliableLink::transmit() noexcept {
    open_->requester.transmit();
    close_if_over();
}

void ReliableLink::on_receive_posted() noexcept {
    open_->credit.on_receive_posted();
    if (open_->responder.is_starved()) drain();
}

bool ReliableLink::poll() noexcept {
    Open& open = *open_;
    if (RingWriter& out = open.channel.out; out.batch_size() != 0) out.end_batch();
    const bool is_idle = queue_pair_.requests().empty();
    if (is_idle) open.requester.note_idle();
    // With nobody polling, there would be no later look.
    const bool took_any =
        open.channel.will_be_polled() ? open.responder.poll() : open.responder.drain();
    return (took_any || !is_idle || open.responder.has_failed()) && follow_up(took_any);
}

bool ReliableLink::watch_requests() noexcept {
    if (!open_->requester.needs_watching()) return false;
    open_->channel.note_traffic();
    poll();
    return true;
}

// Does the rest of a poll, after the responder's part. Returns whether either did anything.
bool ReliableLink::follow_up(bool progressed) noexcept {
    if (!queue_pair_.requests().empty()) progressed |= open_->requester.advance();
    close_if_over();
    return progressed;
}

void ReliableLink::close_if_over() noexcept {
    if (open_->requester.has_failed() || open_->responder.has_failed()) [[unlikely]] {
        queue_pair_.close(DAT_CONNECTION_EVENT_BROKEN);
    } else if (queue_pair_.is_ready_to_close()) [[unlikely]] {
        queue_pair_.close(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

void ReliableLink::on_hang_up() noexcept {
    // Acquire pairs with the store in shut(), for the last frames and the refusal.
    const Ending ending = open_->channel.other().ending.load(std::memory_order_acquire);
    has_hung_up_ = true;
    open_->responder.drain();
    open_->requester.settle();
    const bool clean = ending == Ending::disconnected && !open_->requester.has_failed() &&
                       !open_->responder.has_failed();
    queue_pair_.close(clean ? DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN);
}

adapter::Diagnosis ReliableLink::diagnosis() const noexcept {
    if (dialer_) return dialer_->diagnosis();
    return {adapter::TransportKind::shared_memory, cause_of_end()};
}

// Relaxed throughout: our own is this thread's, and on_hang_up() has acquired the peer's.
adapter::Cause ReliableLink::cause_of_end() const noexcept {
    using enum adapter::Cause;
    if (!open_) return unknown;
    const Channel& channel = open_->channel;
    const auto refused_a_key = [](const Side& side) {
        return side.refusal.load(std::memory_order_relaxed) == DAT_DTO_ERR_REMOTE_ACCESS;
    };
    if (open_->responder.has_failed()) {
        return refused_a_key(channel.own()) ? key_refused_here : bad_frame;
    }
    if (!has_hung_up_) return unknown;
    if (channel.other().ending.load(std::memory_order_relaxed) == Ending::broken) {
        return refused_a_key(channel.other()) ? key_refused_by_peer : peer_failed;
    }
    return channel.peer().page().has_exited.load(std::memory_order_relaxed) != 0 ? peer_left
                                                                                 : peer_died;
}

void ReliableLink::shut(bool broken) noexcept {
    dialer_.reset();
    if (!open_) return;
    // Whatever the cause, the peer counts sends that are in the ring as received.
    open_->channel.announce_closing(queue_pair_.has_receives() ||
                                    queue_pair_.message_reader() != nullptr);
    if (!open_->responder.has_failed()) open_->responder.drain();
    sanitizer::released_to_peer();
    // Release pairs with the acquire in on_hang_up().
    open_->channel.own().ending.store(broken ? Ending::broken : Ending::disconnected,
                                      std::memory_order_release);
    open_->channel.withdraw();
    let_go_by_ = Clock::now() + kPatienceWithCopies;
}

bool ReliableLink::try_to_let_go() noexcept {
    if (open_ && !open_->channel.has_peers_copy_ended() && Clock::now() < let_go_by_) return false;
    open_.reset();
    return true;
}

}  // namespace dapple::soft::shm
