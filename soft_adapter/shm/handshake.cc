#include "soft_adapter/shm/handshake.h"

#include "soft_adapter/shm/reliable_link.h"

namespace dapple::soft::shm {

Dialer::Dialer(Hub& hub, std::uint16_t port, const Greeting& greeting, Handlers handlers)
    : hub_(hub),
      port_(port),
      number_(hub.reserve_number()),
      greeting_(greeting),
      handlers_(std::move(handlers)),
      timer_(hub.engine().reactor(), [this] { retry(); }),
      shortage_(hub.retries(), [this] { send_files(); }) {
    greeting_.channel = number_.value();
    greeting_.identity = hub.identity();
    attempt();
}

void Dialer::attempt() {
    socket_ = new_socket();
    const Dialled outcome = dial(socket_, port_);
    if (outcome == Dialled::busy) redial_.renew_patience();

    // Anybody can bind our name, so nothing is sent until we know who did.
    if (const auto pid = outcome == Dialled::connected ? own_users_peer(socket_) : std::nullopt) {
        listener_ = *pid;
        watch_.emplace(hub_.engine().reactor(), socket_.get(), [this] { on_readable(); });
        if (send_greeting(socket_, greeting_) == Sent::done) return;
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

void Dialer::on_readable() noexcept try {
    if (const auto message = receive_greeting(socket_)) {
        take(*message);
    } else {
        give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
} catch (const std::exception& error) {
    report_setup_failure(error);
    give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void Dialer::take(const Received& message) {
    const Greeting& greeting = message.greeting;
    if (stage_ == Stage::called && greeting.kind == Greeting::Kind::ready) {
        stage_ = Stage::invited;
        turn_.emplace(hub_.calls_out(), greeting.identity, [this] { send_files(); });
        if (turn_->has_come()) send_files();
    } else if (stage_ == Stage::sent_files && greeting.kind == Greeting::Kind::files) {
        stage_ = Stage::introduced;
        turn_.reset();
        peer_ = hub_.peer_for(listener_, message.files[page_file], message.files[keys_file]);
    } else if (stage_ == Stage::introduced && greeting.kind == Greeting::Kind::accept) {
        finish(greeting);
    } else if (stage_ == Stage::introduced && greeting.kind == Greeting::Kind::reject) {
        give_up(DAT_CONNECTION_EVENT_PEER_REJECTED, greeting.private_data());
    } else {
        give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
}

// If the listener has gone, the socket will say so.
void Dialer::send_files() noexcept try {
    segment_ = SharedFile::create("dapple-rings", sizeof(Segment), Mapping::Mode::read_write);
    const Fd rings = std::move(segment_.file);
    const std::array files = {hub_.page_descriptor().get(), hub_.engine().keys().descriptor().get(),
                              rings.get()};
    const Sent sent = send_greeting(socket_, Greeting(Greeting::Kind::files), files);
    if (sent == Sent::too_many_in_flight) {
        shortage_.wait();
    } else {
        stage_ = Stage::sent_files;
    }
} catch (const std::exception& error) {
    report_setup_failure(error);
    give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void Dialer::finish(const Greeting& acceptance) {
    watch_.reset();
    const auto connected = std::move(handlers_.connected);  // it outlives this dialer
    connected(std::move(number_),
              {std::move(socket_), std::move(segment_.memory), std::move(peer_), 0,
               acceptance.channel, acceptance.origin},
              acceptance.private_data());
}

void Dialer::give_up(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    const auto refused = std::move(handlers_.refused);  // it outlives this dialer
    refused(event, data);
}

SocketAddress Request::peer() const noexcept {
    return hub_.engine().address().with_port(nominal_port(greeting_.channel));
}

void Request::reject(adapter::PrivateData data) noexcept try {
    send_greeting(wiring_.socket, Greeting(Greeting::Kind::reject, data));
} catch (const std::exception& error) {
    report_setup_failure(error);  // the peer is refused all the same, when the socket closes
}

std::optional<Wiring> Request::answer(const ChannelNumber& number, Origin origin,
                                      adapter::PrivateData data) {
    Greeting greeting(Greeting::Kind::accept, data);
    greeting.channel = number.value();
    greeting.origin = origin;
    if (!wiring_.socket || send_greeting(wiring_.socket, greeting) != Sent::done) {
        return std::nullopt;
    }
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
                          [this, caller] { run(&Listener::take_message, caller); });
    callers_.splice(callers_.end(), fresh);
}

void Listener::run(Step step, Position caller) noexcept {
    try {
        if ((this->*step)(caller)) return;
    } catch (const std::exception& error) {
        report_setup_failure(error);
    }
    callers_.erase(caller);
}

bool Listener::take_message(Position caller) {
    const auto message = receive_greeting(caller->socket);
    if (!message) {
        // One with another layout learns ours from this, and names both as we have.
        if (!caller->call) send_greeting(caller->socket, Greeting(Greeting::Kind::reject));
        return false;
    }
    const Greeting& greeting = message->greeting;
    if (!caller->call) {
        if (greeting.kind > Greeting::Kind::connect_datagram) return false;
        caller->call = greeting;
        caller->turn.emplace(hub_.calls_in(), greeting.identity,
                             [this, caller] { run(&Listener::invite, caller); });
        return !caller->turn->has_come() || invite(caller);
    }
    if (greeting.kind != Greeting::Kind::files || caller->peer) return false;
    const auto& files = message->files;
    caller->segment =
        SharedFile::map(files[segment_file], sizeof(Segment), Mapping::Mode::read_write);
    caller->peer = hub_.peer_for(caller->pid, files[page_file], files[keys_file]);
    caller->shortage.emplace(hub_.retries(),
                             [this, caller] { run(&Listener::send_files, caller); });
    return send_files(caller);
}

bool Listener::invite(Position caller) {
    Greeting ready(Greeting::Kind::ready);
    ready.identity = hub_.identity();
    return send_greeting(caller->socket, ready) == Sent::done;
}

bool Listener::send_files(Position caller) {
    const std::array files = {hub_.page_descriptor().get(),
                              hub_.engine().keys().descriptor().get()};
    const Sent sent = send_greeting(caller->socket, Greeting(Greeting::Kind::files), files);
    if (sent == Sent::too_many_in_flight) caller->shortage->wait();
    if (sent != Sent::done) return sent != Sent::peer_gone;

    caller->watch.reset();
    const Greeting& call = *caller->call;
    observer_.on_request(
        std::make_unique<Request>(hub_, call,
                                  Wiring{std::move(caller->socket), std::move(caller->segment),
                                         std::move(caller->peer), 1, call.channel, call.origin}));
    return false;
}

}  // namespace dapple::soft::shm
