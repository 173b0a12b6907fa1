#include "verbs_adapter/handshake/manager.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>
#include <utility>

#include "verbs_adapter/handshake/listener.h"

namespace dapple::verbs::handshake {
namespace {

Message make_message(Kind kind, const End& sender, adapter::PrivateData data) {
    if (data.size() > kMostPrivateBytes) throw Error(DAT_INVALID_PARAMETER);
    return {kind, sender, {data.begin(), data.end()}};
}

End reliable_end(End port, const ibv_qp& queue_pair, ReadLimits reads) noexcept {
    port.queue = queue_pair.qp_num;
    port.reads_in = reads.in;
    return port;
}

End datagram_end(End port, const DatagramTerminal& terminal, const Wiring& wiring) noexcept {
    port.queue = terminal.queue_number();
    port.datagram = true;
    port.datagram_key = wiring.datagram_key();
    return port;
}

// A request does not say how many reads the caller will have out, so the passive side is ready for
// all that it can take.
ReadLimits most_reads(const Device& device) noexcept {
    const auto clamped = [](int count) -> std::uint8_t { return std::clamp(count, 0, UINT8_MAX); };
    return {clamped(device.limits().max_qp_rd_atom), clamped(device.limits().max_qp_init_rd_atom)};
}

// Tells a terminal of its connection's start and end.
class Lifespan {
public:
    Lifespan(const Device& device, Terminal& terminal)
        : terminal_(terminal),
          probe_interval_(device.site().ud.probe_interval),
          probe_(device.reactor(), [this] {
              terminal_.probe();
              await_probe();
          }) {}

    void begin(const Dialogue& dialogue, adapter::PrivateData data) noexcept {
        if (!dialogue.notices_death() && probe_interval_.count() != 0) await_probe();
        terminal_.on_established(dialogue.local_port(), data);
    }

    // The peer's notice takes another way than the data.
    void end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
        probe_.cancel();
        if (event == DAT_CONNECTION_EVENT_DISCONNECTED) {
            terminal_.on_peer_left();
        } else {
            terminal_.on_ended(event, data);
        }
    }

private:
    // All connections probe at one moment, so that the host is disturbed once.
    void await_probe() noexcept {
        probe_.start(probe_interval_ - Clock::now().time_since_epoch() % probe_interval_);
    }

    Terminal& terminal_;
    const std::chrono::milliseconds probe_interval_;
    Timer probe_;
};

// The calling side of a connection or a datagram exchange.
class Caller : public Connection, protected Party {
public:
    adapter::Diagnosis diagnosis() const noexcept final {
        return objection_ ? *objection_ : dialogue_->diagnosis();
    }

protected:
    Caller(const Wiring& wiring, bool datagram) noexcept : wiring_(wiring), datagram_(datagram) {}

    // If this throws, the peer counts as unreachable.
    virtual void prepare(const End& listener, const Route& route) = 0;
    // May destroy this.
    virtual void on_complete(const Message& reply) noexcept = 0;

    const Wiring& wiring_;
    std::unique_ptr<Dialogue> dialogue_;

private:
    void on_answer(const Message& reply) noexcept final {
        if (reply.sender.datagram != datagram_ || !can_be_addressed(reply.sender)) {
            objection_.emplace(dialogue_->diagnosis()).cause = adapter::Cause::other_protocol;
            return on_end(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, {});
        }
        try {
            query_ = wiring_.ask_sa(reply.sender, [this, reply] { confirm(reply); });
        } catch (const std::bad_alloc& error) {
            objection_.emplace(dialogue_->diagnosis()).blame_this_process(error);
            return on_end(DAT_CONNECTION_EVENT_UNREACHABLE, {});
        }
        if (!query_) confirm(reply);
    }

    void confirm(const Message& reply) noexcept {
        const bool has_asked_sa = std::exchange(query_, nullptr) != nullptr;
        try {
            prepare(reply.sender, wiring_.route_to_listener(reply.sender, has_asked_sa));
        } catch (const std::exception& error) {
            objection_.emplace(dialogue_->diagnosis()).blame_this_process(error);
            return on_end(DAT_CONNECTION_EVENT_UNREACHABLE, {});
        }
        dialogue_->confirm();
        on_complete(reply);
    }

    const bool datagram_;
    Wiring::SaQuery query_;                        // from the reply until confirm()
    std::optional<adapter::Diagnosis> objection_;  // to a reply
};

class ActiveConnection final : public Caller {
public:
    ActiveConnection(const Wiring& wiring, Carrier& carrier, Terminal& terminal,
                     const adapter::Destination& peer, adapter::PrivateData data, ReadLimits reads)
        : Caller(wiring, false),
          lifespan_(wiring.device(), terminal),
          reads_(reads),
          queue_pair_(*terminal.renew_hardware()) {
        wiring.initialize(queue_pair_);
        const End own = reliable_end(wiring.offer(), queue_pair_, reads);
        dialogue_ = carrier.call(peer, make_message(Kind::request, own, data), *this);
        terminal.start_receiving();
    }

private:
    void prepare(const End& listener, const Route& route) override {
        wiring_.connect(queue_pair_, route, listener, reads_);
    }
    void on_complete(const Message& reply) noexcept override {
        lifespan_.begin(*dialogue_, reply.data);
    }
    void on_end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        lifespan_.end(event, data);
    }

    Lifespan lifespan_;
    const ReadLimits reads_;
    ibv_qp& queue_pair_;  // the terminal keeps it for longer than this
};

class PassiveConnection final : public Connection, Party {
public:
    PassiveConnection(const Wiring& wiring, Terminal& terminal, Request& request,
                      adapter::PrivateData data)
        : lifespan_(wiring.device(), terminal) {
        const End& caller = request.message().sender;
        const Route route = wiring.route_to_caller(caller, request.has_asked_sa);
        const ReadLimits reads = most_reads(wiring.device());
        ibv_qp& queue_pair = *terminal.renew_hardware();
        const Message reply =
            make_message(Kind::reply, reliable_end(route.own, queue_pair, reads), data);
        wiring.initialize(queue_pair);
        wiring.connect(queue_pair, route, caller, reads);
        dialogue_ = request.answer(reply, *this);
        terminal.start_receiving();
    }

    adapter::Diagnosis diagnosis() const noexcept override { return dialogue_->diagnosis(); }

private:
    void on_answer(const Message& /*ready*/) noexcept override { lifespan_.begin(*dialogue_, {}); }
    void on_end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        lifespan_.end(event, data);
    }

    Lifespan lifespan_;
    std::unique_ptr<Dialogue> dialogue_;
};

class Question final : public Caller {
public:
    Question(const Wiring& wiring, Carrier& carrier, DatagramTerminal& terminal,
             const adapter::Destination& peer, adapter::PrivateData data, Deadline deadline)
        : Caller(wiring, true),
          terminal_(terminal),
          route_{.address = carrier.resolve(peer)},
          timeout_(wiring.device().reactor(),
                   [this] { on_end(DAT_CONNECTION_EVENT_TIMED_OUT, {}); }) {
        const End own = datagram_end(wiring.offer(), terminal, wiring);
        dialogue_ = carrier.call(peer, make_message(Kind::request, own, data), *this);
        if (deadline != kNever) timeout_.start(deadline - Clock::now());
    }

private:
    void prepare(const End& listener, const Route& route) override {
        route_ = {route.address, listener.queue, listener.datagram_key, route_.address, false};
    }
    void on_complete(const Message& reply) noexcept override {
        terminal_.on_found(*this, route_, reply.data);
    }
    void on_end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        terminal_.on_refused(*this, event, data);
    }

    DatagramTerminal& terminal_;
    DatagramRoute route_;
    Timer timeout_;
};

class Answer final : public Connection, Party {
public:
    Answer(const Wiring& wiring, DatagramTerminal& terminal, Request& request,
           adapter::PrivateData data)
        : terminal_(terminal), question_(request.message()) {
        const End& caller = question_.sender;
        const Route route = wiring.route_to_caller(caller, request.has_asked_sa);
        route_ = {route.address, caller.queue, caller.datagram_key, request.peer(), true};
        const End own = datagram_end(route.own, terminal, wiring);
        dialogue_ = request.answer(make_message(Kind::reply, own, data), *this);
    }

    adapter::Diagnosis diagnosis() const noexcept override { return dialogue_->diagnosis(); }

private:
    void on_answer(const Message& /*ready*/) noexcept override {
        terminal_.on_found(*this, route_, question_.data);
    }
    void on_end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        terminal_.on_refused(*this, event, data);
    }

    DatagramTerminal& terminal_;
    const Message question_;
    DatagramRoute route_{};
    std::unique_ptr<Dialogue> dialogue_;
};

class Manager final : public ConnectionManager {
public:
    Manager(std::unique_ptr<const Wiring> wiring, std::unique_ptr<Carrier> carrier) noexcept
        : wiring_(std::move(wiring)), carrier_(std::move(carrier)) {}

    const char* name() const noexcept override { return carrier_->name(); }
    SocketAddress address() const noexcept override { return carrier_->address(); }
    bool qualifiers_wrap() const noexcept override { return true; }

    PrivateDataLimits private_data_limits() const noexcept override {
        return {kMostPrivateBytes, kMostPrivateBytes, kMostPrivateBytes};
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override {
        return handshake::listen(*carrier_, *wiring_, port, observer);
    }

    std::unique_ptr<Connection> connect(Terminal& terminal, const adapter::Destination& peer,
                                        adapter::PrivateData data, ReadLimits reads) override {
        return std::make_unique<ActiveConnection>(*wiring_, *carrier_, terminal, peer, data, reads);
    }

    std::unique_ptr<Connection> accept(Terminal& terminal, adapter::ConnectionRequest& request,
                                       adapter::PrivateData data) override {
        return std::make_unique<PassiveConnection>(*wiring_, terminal,
                                                   static_cast<Request&>(request), data);
    }

    void activate(ibv_qp& datagram_queue_pair) override {
        wiring_->activate_datagrams(datagram_queue_pair);
    }

    std::unique_ptr<Connection> ask(DatagramTerminal& terminal, const adapter::Destination& peer,
                                    adapter::PrivateData data, Deadline deadline) override {
        return std::make_unique<Question>(*wiring_, *carrier_, terminal, peer, data, deadline);
    }

    std::unique_ptr<Connection> answer(DatagramTerminal& terminal,
                                       adapter::ConnectionRequest& request,
                                       adapter::PrivateData data) override {
        return std::make_unique<Answer>(*wiring_, terminal, static_cast<Request&>(request), data);
    }

private:
    const std::unique_ptr<const Wiring> wiring_;
    const std::unique_ptr<Carrier> carrier_;
};

}  // namespace

std::unique_ptr<ConnectionManager> make_manager(std::unique_ptr<const Wiring> wiring,
                                                std::unique_ptr<Carrier> carrier) {
    return std::make_unique<Manager>(std::move(wiring), std::move(carrier));
}

}  // namespace dapple::verbs::handshake
