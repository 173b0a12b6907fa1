#include "soft_adapter/shm/handshake.h"

#include "soft_adapter/shm/reliable_link.h"

namespace dapple::soft::shm {

Dialer::Dialer(Hub& hub, std::uint16_t port, const Greeting& greeting, Handlers handlers)
    : hub_(hub),
      port_(port),
      number_(hub.reserve_number()),
      greeting_(greeting),
      handlers_(std::move(handlers)),
      timer_(hub.engine().reactor(), [this] { retry(); }) {
    greeting_.channel = number_.value();
    attempt();
}

void Dialer::attempt() {
    socket_ = new_socket();
    const Dialled outcome = dial(socket_, port_);
    if (outcome == Dialled::busy) redial_.renew_patience();

    // Anybody can bind our name, so nothing is sent until we know who did.
    if (const auto pid = outcome == Dialled::connected ? own_users_peer(socket_) : std::nullopt) {
        listener_ = *pid;
        auto segment =
            SharedFile::create("dapple-rings", sizeof(Segment), Mapping::Mode::read_write);
        const std::array files = {hub_.board_descriptor().get(),
                                  hub_.engine().keys().descriptor().get(), segment.file.get()};
        // Before the greeting, so that a failure leaves no request with the listener.
        watch_.emplace(hub_.engine().reactor(), socket_.get(), [this] { on_answer(); });
        if (send_greeting(socket_, greeting_, files)) {
            segment_ = std::move(segment.memory);
            return;
        }
        watch_.reset();
    }
    const auto pause = redial_.next_pause();
    out_of_patience_ = !pause;
    timer_.start(pause.value_or(Clock::duration{}));
}

void Dialer::retry() noexcept try {
    if (!out_of_patience_) {
        attempt();
    } else {
        give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
} catch (const std::exception& error) {
    report_setup_failure(error);
    give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void Dialer::on_answer() noexcept try {
    watch_.reset();
    const auto answer = receive_greeting(socket_);
    if (answer && answer->greeting.kind == Greeting::Kind::reject) {
        give_up(DAT_CONNECTION_EVENT_PEER_REJECTED, answer->greeting.private_data());
    } else if (!answer || answer->greeting.kind != Greeting::Kind::accept) {
        give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    } else {
        auto peer = hub_.peer_for(listener_, answer->files[board_file], answer->files[keys_file]);
        const auto connected = std::move(handlers_.connected);  // it outlives this dialer
        connected(std::move(number_),
                  {std::move(socket_), std::move(segment_), std::move(peer), 0,
                   answer->greeting.channel, answer->greeting.origin},
                  answer->greeting.private_data());
    }
} catch (const std::exception& error) {
    report_setup_failure(error);
    give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void Dialer::give_up(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    const auto refused = std::move(handlers_.refused);  // it outlives this dialer
    refused(event, data);
}

SocketAddress Request::peer() const noexcept {
    return hub_.engine().address().with_port(nominal_port(greeting_.channel));
}

void Request::reject(adapter::PrivateData data) noexcept try {
    send_greeting(wiring_.socket, {Greeting::Kind::reject, data}, {});
} catch (const std::exception& error) {
    report_setup_failure(error);  // the peer is refused all the same, when the socket closes
}

std::optional<Wiring> Request::answer(const ChannelNumber& number, Origin origin,
                                      adapter::PrivateData data) {
    Greeting greeting(Greeting::Kind::accept, data);
    greeting.channel = number.value();
    greeting.origin = origin;
    const std::array files = {hub_.board_descriptor().get(),
                              hub_.engine().keys().descriptor().get()};
    if (!wiring_.socket || !send_greeting(wiring_.socket, greeting, files)) return std::nullopt;
    return std::move(wiring_);
}

std::unique_ptr<Link> Request::accept(ConnectedQueuePair& queue_pair, adapter::PrivateData data) {
    auto link = std::make_unique<ReliableLink>(hub_, queue_pair);
    ChannelNumber number = hub_.reserve_number();
    auto wiring = answer(number, queue_pair.origin(), data);
    if (!wiring) return nullptr;
    link->open(std::move(number), std::move(*wiring));
    return link;
}

namespace {

Fd require_port(std::uint16_t port) {
    Fd socket = listen_on(port);
    if (!socket) throw Error(DAT_CONN_QUAL_IN_USE);
    return socket;
}

}  // namespace

Listener::Listener(Hub& hub, std::uint16_t port, adapter::ListenerObserver& observer)
    : hub_(hub),
      port_(port),
      observer_(observer),
      acceptor_(hub.engine().reactor(), require_port(port),
                [this](Fd socket) { on_call(std::move(socket)); }) {}

void Listener::on_call(Fd socket) {
    const auto pid = own_users_peer(socket);
    if (!pid) return;
    std::list<Caller> fresh(1);
    const auto caller = fresh.begin();
    caller->socket = std::move(socket);
    caller->pid = *pid;
    caller->watch.emplace(hub_.engine().reactor(), caller->socket.get(),
                          [this, caller] { on_greeting(caller); });
    callers_.splice(callers_.end(), fresh);
}

void Listener::on_greeting(std::list<Caller>::iterator caller) try {
    caller->watch.reset();
    Fd socket = std::move(caller->socket);
    const pid_t pid = caller->pid;
    callers_.erase(caller);

    const auto call = receive_greeting(socket);
    if (!call || call->greeting.kind > Greeting::Kind::connect_datagram) return;
    Wiring wiring{
        std::move(socket),
        SharedFile::map(call->files[segment_file], sizeof(Segment), Mapping::Mode::read_write),
        hub_.peer_for(pid, call->files[board_file], call->files[keys_file]),
        1,
        call->greeting.channel,
        call->greeting.origin};
    observer_.on_request(std::make_unique<Request>(hub_, call->greeting, std::move(wiring)));
} catch (const std::exception& error) {
    report_setup_failure(error);
}

}  // namespace dapple::soft::shm
