#include "verbs_adapter/ud_cm/protocol.h"

#include <algorithm>
#include <new>
#include <utility>

namespace dapple::verbs::ud_cm {
namespace {

// No fabric holds a packet for longer.
constexpr std::chrono::seconds kLongestDelay{2};
constexpr std::chrono::hours kLongestWait{24};

// A caller's port is its id. These lie above every listener's port.
constexpr std::uint32_t kFirstId = 1 << 16;
constexpr std::uint32_t kIdCount = (1 << 24) - kFirstId;

}  // namespace

class Protocol::Listener final : public adapter::Listener {
public:
    Listener(Protocol& protocol, std::uint16_t port, handshake::RequestObserver& observer)
        : protocol_(protocol), port_(port) {
        if (!protocol.listeners_.emplace(port, &observer).second) throw Error(DAT_CONN_QUAL_IN_USE);
    }
    ~Listener() override { protocol_.listeners_.erase(port_); }

    std::uint16_t port() const noexcept override { return port_; }

private:
    Protocol& protocol_;
    const std::uint16_t port_;
};

class Protocol::Dialogue final : public handshake::Dialogue {
public:
    Dialogue(Protocol& protocol, std::shared_ptr<Link> link, handshake::Party& party) noexcept
        : protocol_(protocol), link_(std::move(link)) {
        link_->party = &party;
    }
    ~Dialogue() override { protocol_.release(*link_); }

    void confirm() noexcept override {
        link_->state = State::connected;
        protocol_.send(*link_, Kind::ready);
    }
    std::uint16_t local_port() const noexcept override { return link_->envelope.source.port; }
    bool notices_death() const noexcept override { return false; }
    adapter::Diagnosis diagnosis() const noexcept override {
        return {adapter::TransportKind::ud, link_->cause};
    }

private:
    Protocol& protocol_;
    const std::shared_ptr<Link> link_;
};

class Protocol::Request final : public handshake::Request {
public:
    Request(Protocol& protocol, std::shared_ptr<Link> link, Packet packet) noexcept
        : protocol_(protocol), packet_(std::move(packet)), link_(std::move(link)) {}
    ~Request() override {
        if (link_) protocol_.release(*link_);
    }

    SocketAddress peer() const noexcept override { return address_of(packet_.sender()); }
    std::uint16_t peer_port() const noexcept override { return packet_.envelope.source.port; }
    const Message& message() const noexcept override { return packet_.message; }
    bool is_withdrawn() const noexcept override { return link_->state == State::withdrawn; }

    void reject(adapter::PrivateData data) noexcept override {
        if (!is_withdrawn()) protocol_.turn_away(*link_, Kind::reject, data);
    }

    std::unique_ptr<handshake::Dialogue> answer(const Message& reply,
                                                handshake::Party& party) override {
        Link& link = *link_;
        link.last = reply;
        auto dialogue = std::make_unique<Dialogue>(protocol_, link_, party);
        is_withdrawn() ? protocol_.schedule(link, {}) : protocol_.insist(link, State::accepting);
        link_.reset();
        return dialogue;
    }

private:
    Protocol& protocol_;
    const Packet packet_;
    std::shared_ptr<Link> link_;  // null once it is answered
};

// The ids start anywhere, so that a new process is not taken for the last one with its queue.
Protocol::Protocol(Wire& wire, const Station& own, const Timing& timing,
                   std::uint32_t seed) noexcept
    : wire_(wire), own_(own), timing_(timing), random_(seed), last_id_(random_() % kIdCount) {}

std::uint32_t Protocol::next_id() noexcept {
    do {
        last_id_ = (last_id_ + 1) % kIdCount;
    } while (static_cast<std::uint16_t>(last_id_) == 0);  // the program is told only 16 bits
    return kFirstId + last_id_;
}

handshake::End Protocol::own_end(bool datagram) const noexcept {
    return {.lid = own_.lid, .gid = own_.gid, .datagram = datagram, .wants_grh = own_.wants_grh};
}

std::unique_ptr<adapter::Listener> Protocol::listen(std::uint16_t port,
                                                    handshake::RequestObserver& observer) {
    if (port == 0) {
        if (listeners_.size() == UINT16_MAX) throw Error(DAT_CONN_QUAL_UNAVAILABLE);
        do {
            port = next_id();
        } while (is_listening(port));
    }
    return std::make_unique<Listener>(*this, port, observer);
}

std::unique_ptr<handshake::Dialogue> Protocol::call(const Station& peer, std::uint16_t port,
                                                    const Message& request,
                                                    handshake::Party& party) {
    const auto link = std::make_shared<Link>();
    link->is_caller = true;
    link->cause = adapter::Cause::unanswered;
    link->peer = peer;
    link->last = request;
    auto dialogue = std::make_unique<Dialogue>(*this, link, party);
    auto& [source, destination, resends] = link->envelope;
    destination = {peer.lid, peer.queue, port};
    do {
        const std::uint32_t id = next_id();
        source = {own_.lid, own_.queue, id, id};
    } while (!links_.emplace(key_of(destination, source), link).second);
    insist(*link, State::requesting);
    return dialogue;
}

bool Protocol::is_closing() const noexcept {
    return std::ranges::any_of(schedule_,
                               [](const Link& link) { return link.state == State::closing; });
}

// What the peer does.

void Protocol::receive(const Packet& packet) {
    const auto& [source, destination, resends] = packet.envelope;
    const auto found = links_.find(key_of(source, destination));
    const std::shared_ptr<Link> link = found != links_.end() ? found->second : nullptr;
    const Kind kind = packet.message.kind;

    if (kind == Kind::request) {
        if (link && link->is_caller) return;
        if (link && is_copy(packet, *link)) {
            if (link->state == State::accepting || link->state == State::answered) send_last(*link);
            return;
        }
        if (link) displace(*link);
        return on_new_request(packet);
    }
    if (!link || (destination.id != 0 && destination.id != link->envelope.source.id)) {
        return answer_stranger(packet);
    }
    switch (kind) {
        case Kind::reply:
            return on_reply(*link, packet);
        case Kind::ready:
            return on_ready(*link);
        case Kind::disconnect:
            answer_stranger(packet);
            return on_disconnect(*link);
        case Kind::disconnected:
            if (link->state == State::closing) finish(*link);
            return;
        default:
            return on_no(*link, packet);
    }
}

// OFA DAPL soon uses a port again, and so does the next process that gets its queue.
bool Protocol::is_copy(const Packet& request, const Link& link) const noexcept {
    return request.message.sender.queue == link.callers_queue &&
           (request.envelope.resends != 0 || wire_.now() < link.requested + kLongestDelay);
}

// The peer has forgotten this dialogue.
void Protocol::displace(Link& link) noexcept {
    if (link.state == State::pending || link.state == State::withdrawn) {
        link.state = State::withdrawn;
        links_.erase(key_of(link.envelope.destination, link.envelope.source));
        return;
    }
    end(link, link.state == State::connected ? DAT_CONNECTION_EVENT_DISCONNECTED
                                             : DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    forget(link);
}

void Protocol::on_new_request(const Packet& packet) {
    const auto& [source, destination, resends] = packet.envelope;
    if (destination.port >= kFirstId || !is_listening(destination.port)) {
        return answer_stranger(packet);
    }
    const auto link = std::make_shared<Link>();
    link->peer = packet.sender();
    link->envelope = {{own_.lid, own_.queue, destination.port, next_id()}, source};
    link->last.sender = own_end(packet.message.sender.datagram);
    link->callers_queue = packet.message.sender.queue;
    link->requested = wire_.now();
    auto request = std::make_unique<Request>(*this, link, packet);
    links_.emplace(key_of(source, destination), link);
    link->state = State::pending;

    delivering_ = link.get();
    listeners_.at(destination.port)->on_request(std::move(request));
    delivering_ = nullptr;
}

void Protocol::on_reply(Link& link, const Packet& packet) noexcept {
    if (!link.is_caller) return;
    if (link.state == State::requesting) {
        link.unlink();
        link.state = State::replied;
        link.peer = packet.sender();
        link.envelope.destination.id = packet.envelope.source.id;
        return link.party->on_answer(packet.message);
    }
    // OFA DAPL takes a copy of a request for a second one, and its program may accept both.
    if (packet.envelope.source.id != link.envelope.destination.id) return answer_stranger(packet);
    if (link.state == State::replied) return;
    send(link, Kind::ready);
    // It also ignores a disconnect until it has had the ready.
    if (link.state == State::closing) send(link, Kind::disconnect);
}

// A reject or a refusal.
void Protocol::on_no(Link& link, const Packet& packet) noexcept {
    switch (link.state) {
        case State::requesting:
            if (packet.message.kind == Kind::reject) {
                return end(link, DAT_CONNECTION_EVENT_PEER_REJECTED, packet.message.data);
            }
            // With no id the peer has kept nothing, since nobody was listening yet.
            link.cause = adapter::Cause::turned_away;
            if (packet.envelope.source.id == 0) {
                link.cause = adapter::Cause::not_listening;
                link.sends = 0;
                if (const auto pause = link.redial.next_pause(wire_.now())) {
                    return schedule(link, *pause);
                }
            }
            return end(link, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        case State::pending:
            link.state = State::withdrawn;
            return;
        case State::accepting:
            return end(link, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
        default:
            return;
    }
}

void Protocol::on_ready(Link& link) noexcept {
    if (link.state != State::accepting) return;
    link.unlink();
    link.state = State::connected;
    link.party->on_answer({Kind::ready});
}

// A caller disconnects only after its ready, so this stands in for one that was lost or overtaken.
void Protocol::on_disconnect(Link& link) noexcept {
    on_ready(link);
    switch (link.state) {
        case State::requesting:
        case State::replied:
            link.cause = adapter::Cause::turned_away;
            return end(link, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        case State::connected:
        case State::closing:
            return end(link, DAT_CONNECTION_EVENT_DISCONNECTED);
        default:
            return;
    }
}

// With what needs no memory of the dialogue. No such answer is itself answered.
void Protocol::answer_stranger(const Packet& packet) noexcept {
    const Kind kind = packet.message.kind;
    if (kind != Kind::request && kind != Kind::reply && kind != Kind::disconnect) return;
    const auto& [source, destination, resends] = packet.envelope;
    wire_.send(packet.sender(), {{own_.lid, own_.queue, destination.port, destination.id}, source},
               {kind == Kind::disconnect ? Kind::disconnected : Kind::refusal,
                own_end(packet.message.sender.datagram)});
}

// What this side does.

void Protocol::turn_away(Link& link, Kind kind, adapter::PrivateData data) noexcept {
    data = data.first(std::min(data.size(), handshake::kMostPrivateBytes));
    link.last = {kind, own_end(link.last.sender.datagram)};
    try {
        link.last.data.assign(data.begin(), data.end());
    } catch (const std::bad_alloc&) {
        link.last.kind = Kind::refusal;
    }
    link.state = State::answered;
    send_last(link);
    schedule(link, timing_.last_word);
}

// This side has done with it. A second call does nothing.
void Protocol::release(Link& link) noexcept {
    link.party = nullptr;
    switch (link.state) {
        case State::pending:
            if (&link != delivering_) return turn_away(link, Kind::refusal, {});
            link.envelope.source.id = 0;  // as if nobody listened, so that the caller tries again
            [[fallthrough]];
        case State::requesting:
        case State::replied:
            send(link, Kind::refusal);
            return forget(link);
        case State::withdrawn:
            return finish(link);
        case State::connected:
            if (link.last.sender.datagram) {
                if (!link.is_caller) return finish(link);
                link.state = State::answered;
                return schedule(link, timing_.last_word);
            }
            [[fallthrough]];
        case State::accepting:
            link.last = {Kind::disconnect, link.last.sender};
            return insist(link, State::closing);
        default:
            return;
    }
}

void Protocol::on_time() noexcept {
    const Deadline now = wire_.now();
    while (!schedule_.empty() && schedule_.begin()->due <= now) {
        const std::shared_ptr<Link> link = schedule_.begin()->shared_from_this();
        link->unlink();
        on_due(*link);
    }
    if (!schedule_.empty()) wire_.wake_at(schedule_.begin()->due);
}

void Protocol::on_due(Link& link) noexcept {
    if (link.state == State::answered || link.state == State::over) return forget(link);
    if (link.state != State::withdrawn && link.sends < persistence_of(link).sends) {
        return repeat(link);
    }
    if (link.state == State::closing) return finish(link);
    if (link.state != State::withdrawn) link.cause = adapter::Cause::unanswered;
    // The peer may be slow and not gone, so it is told.
    handshake::Party& party = *link.party;
    release(link);
    party.on_end(link.is_caller ? DAT_CONNECTION_EVENT_UNREACHABLE
                                : DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR,
                 {});
}

// Sending.

void Protocol::send(Link& link, Kind kind) noexcept {
    wire_.send(link.peer, link.envelope, {kind, link.last.sender});
}

void Protocol::send_last(Link& link) noexcept {
    wire_.send(link.peer, link.envelope, link.last);
    if (link.envelope.resends != UINT8_MAX) ++link.envelope.resends;
}

// Sends `last` until it is answered.
void Protocol::insist(Link& link, State state) noexcept {
    link.state = state;
    link.sends = link.envelope.resends = 0;
    repeat(link);
}

// Up to half is added to each wait, or the callers that a storm has lost would all return at once.
void Protocol::repeat(Link& link) noexcept {
    send_last(link);
    Clock::duration wait = persistence_of(link).first_wait;
    for (unsigned doubled = 0; doubled != link.sends && wait < kLongestWait; ++doubled) wait *= 2;
    ++link.sends;
    const Clock::duration spread(
        std::uniform_int_distribution<Clock::rep>(0, wait.count() / 2)(random_));
    schedule(link, wait + spread);
}

const Persistence& Protocol::persistence_of(const Link& link) const noexcept {
    if (link.state == State::closing) return timing_.disconnect;
    return link.is_caller ? timing_.request : timing_.reply;
}

void Protocol::schedule(Link& link, Clock::duration delay) noexcept {
    link.unlink();
    link.due = wire_.now() + delay;
    const auto position = schedule_.insert(link);
    if (position == schedule_.begin()) wire_.wake_at(link.due);
}

// Ending.

void Protocol::end(Link& link, DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    handshake::Party* party = std::exchange(link.party, nullptr);
    finish(link);
    if (party != nullptr) party->on_end(event, data);
}

void Protocol::finish(Link& link) noexcept {
    if (link.is_caller) return forget(link);
    link.state = State::over;
    schedule(link, kLongestDelay);
}

// Whoever calls this has a share of the link.
void Protocol::forget(Link& link) noexcept {
    link.state = State::over;
    link.unlink();
    const auto found = links_.find(key_of(link.envelope.destination, link.envelope.source));
    if (found != links_.end() && found->second.get() == &link) links_.erase(found);
}

}  // namespace dapple::verbs::ud_cm
