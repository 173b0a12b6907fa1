#include "soft_adapter/shm/listener.h"

#include "base/repeats.h"
#include "soft_adapter/redial.h"
#include "soft_adapter/shm/datagram_route.h"
#include "soft_adapter/shm/reliable_link.h"

namespace dapple::soft::shm {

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

std::optional<adapter::DatagramPeer> Request::accept_datagrams(DatagramRouter& router, Origin own,
                                                               adapter::PrivateData data) {
    ChannelNumber number = hub_.reserve_number();
    auto wiring = answer(number, own, data);
    if (!wiring) return std::nullopt;
    return open_route(router, hub_, std::move(number), std::move(*wiring), true);
}

namespace {

void report_other_layout(const Greeting& call) {
    const std::string line = "a caller uses shared-memory layout " + std::to_string(call.version) +
                             " and this process " + std::to_string(kLayoutVersion) +
                             "; run both on the same build of Dapple";
    log_counted({"callers had another shared-memory layout", line}, line);
}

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
    auto message = receive_greeting(caller->socket);
    if (!message) return false;
    const Greeting& greeting = message->greeting;
    if (!greeting.has_our_layout()) {
        report_other_layout(greeting);
        // It learns ours from this, and names both as we have.
        send_greeting(caller->socket, Greeting(Greeting::Kind::reject));
        return false;
    }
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
    caller->peer = hub_.peer_for(caller->pid, files[page_file], files[keys_file],
                                 std::move(message->region_file));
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
    const Sent sent = send_attachments(
        caller->socket, {hub_.page_descriptor().get(), hub_.engine().keys().descriptor().get()},
        hub_.region_file());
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
