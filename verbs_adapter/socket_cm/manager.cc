#include "verbs_adapter/socket_cm/manager.h"

#include <algorithm>
#include <chrono>

#include "verbs_adapter/device/datagram_key.h"
#include "verbs_adapter/socket_cm/handshake.h"
#include "verbs_adapter/socket_cm/listener.h"
#include "verbs_adapter/socket_cm/wiring.h"

namespace dapple::verbs::socket_cm {
namespace {

End reliable_end(End port, const ibv_qp& queue_pair, ReadLimits reads) noexcept {
    port.queue = queue_pair.qp_num;
    port.reads_in = reads.in;
    return port;
}

End datagram_end(End port, const DatagramTerminal& terminal) noexcept {
    port.queue = terminal.queue_number();
    port.datagram = true;
    port.datagram_key = kDatagramKey;
    return port;
}

// A request does not say how many reads the caller will have out, so the passive side is ready for
// all that it can take.
ReadLimits most_reads(const Device& device) noexcept {
    const auto clamped = [](int count) -> std::uint8_t { return std::clamp(count, 0, UINT8_MAX); };
    return {clamped(device.limits().max_qp_rd_atom), clamped(device.limits().max_qp_init_rd_atom)};
}

// Tells a terminal of the end. A goodbye takes another way than the data, and can overtake the
// acknowledgement or the error that decides how the last requests complete.
class Ending {
public:
    Ending(Reactor& reactor, Terminal& terminal)
        : terminal_(terminal),
          grace_(reactor, [this] { terminal_.on_ended(DAT_CONNECTION_EVENT_DISCONNECTED, {}); }) {}

    void report(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
        if (event == DAT_CONNECTION_EVENT_DISCONNECTED && terminal_.has_unfinished_requests()) {
            grace_.start(kGrace);
        } else {
            terminal_.on_ended(event, data);
        }
    }

private:
    static constexpr std::chrono::milliseconds kGrace{50};

    Terminal& terminal_;
    Timer grace_;
};

class ActiveConnection final : public Caller {
public:
    ActiveConnection(const Wiring& wiring, Terminal& terminal, const SocketAddress& peer,
                     adapter::PrivateData data, ReadLimits reads)
        : Caller(wiring, peer),
          terminal_(terminal),
          ending_(wiring.device().reactor(), terminal),
          reads_(reads),
          queue_pair_(*terminal.renew_hardware()) {
        wiring.initialize(queue_pair_);
        call(make_message(Kind::request, reliable_end(wiring.offer(), queue_pair_, reads), data));
        terminal.start_receiving();
    }

private:
    void prepare(const End& listener, const Route& route) override {
        wiring_.connect(queue_pair_, route, listener, reads_);
    }
    void on_complete(const Message& reply) noexcept override {
        terminal_.on_established(line_->local().port(), reply.data);
    }
    void end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        ending_.report(event, data);
    }

    Terminal& terminal_;
    Ending ending_;
    const ReadLimits reads_;
    ibv_qp& queue_pair_;  // the terminal keeps it for longer than this
};

class PassiveConnection final : public Callee {
public:
    PassiveConnection(const Wiring& wiring, Terminal& terminal, Request& request,
                      adapter::PrivateData data)
        : Callee(wiring.device()),
          terminal_(terminal),
          ending_(wiring.device().reactor(), terminal) {
        const End& caller = request.message().sender;
        const Route route = wiring.route_to_caller(caller, request.has_asked_sa());
        const ReadLimits reads = most_reads(wiring.device());
        ibv_qp& queue_pair = *terminal.renew_hardware();
        const Message reply =
            make_message(Kind::reply, reliable_end(route.own, queue_pair, reads), data);
        wiring.initialize(queue_pair);
        wiring.connect(queue_pair, route, caller, reads);
        terminal.start_receiving();
        answer(request, reply);
    }

private:
    void on_complete() noexcept override {
        terminal_.on_established(line_->local().port() - kPortOffset, {});
    }
    void end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        ending_.report(event, data);
    }

    Terminal& terminal_;
    Ending ending_;
};

class Question final : public Caller {
public:
    Question(const Wiring& wiring, DatagramTerminal& terminal, const SocketAddress& peer,
             adapter::PrivateData data, Deadline deadline)
        : Caller(wiring, peer),
          terminal_(terminal),
          timeout_(wiring.device().reactor(), [this] { end(DAT_CONNECTION_EVENT_TIMED_OUT, {}); }) {
        call(make_message(Kind::request, datagram_end(wiring.offer(), terminal), data));
        if (deadline != kNever) timeout_.start(deadline - Clock::now());
    }

private:
    void prepare(const End& listener, const Route& route) override {
        route_ = {route.address, listener.queue, peer_, false};
    }
    void on_complete(const Message& reply) noexcept override {
        terminal_.on_found(*this, route_, reply.data);
    }
    void end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        terminal_.on_refused(*this, event, data);
    }

    DatagramTerminal& terminal_;
    DatagramRoute route_{};
    Timer timeout_;
};

class Answer final : public Callee {
public:
    Answer(const Wiring& wiring, DatagramTerminal& terminal, Request& request,
           adapter::PrivateData data)
        : Callee(wiring.device()), terminal_(terminal), question_(request.message()) {
        const Route route = wiring.route_to_caller(question_.sender, request.has_asked_sa());
        route_ = {route.address, question_.sender.queue, request.peer(), true};
        answer(request, make_message(Kind::reply, datagram_end(route.own, terminal), data));
    }

private:
    void on_complete() noexcept override { terminal_.on_found(*this, route_, question_.data); }
    void end(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override {
        terminal_.on_refused(*this, event, data);
    }

    DatagramTerminal& terminal_;
    const Message question_;
    DatagramRoute route_{};
};

class Manager final : public ConnectionManager {
public:
    explicit Manager(Device& device) : wiring_(device) {}

    bool qualifiers_wrap() const noexcept override { return true; }

    PrivateDataLimits private_data_limits() const noexcept override {
        return {kMostPrivateBytes, kMostPrivateBytes, kMostPrivateBytes};
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override {
        return socket_cm::listen(wiring_, port, observer);
    }

    std::unique_ptr<Connection> connect(Terminal& terminal, const SocketAddress& peer,
                                        adapter::PrivateData data, ReadLimits reads) override {
        return std::make_unique<ActiveConnection>(wiring_, terminal, peer, data, reads);
    }

    std::unique_ptr<Connection> accept(Terminal& terminal, adapter::ConnectionRequest& request,
                                       adapter::PrivateData data) override {
        return std::make_unique<PassiveConnection>(wiring_, terminal,
                                                   static_cast<Request&>(request), data);
    }

    void activate(ibv_qp& datagram_queue_pair) override {
        wiring_.activate_datagrams(datagram_queue_pair);
    }

    std::unique_ptr<Connection> ask(DatagramTerminal& terminal, const SocketAddress& peer,
                                    adapter::PrivateData data, Deadline deadline) override {
        return std::make_unique<Question>(wiring_, terminal, peer, data, deadline);
    }

    std::unique_ptr<Connection> answer(DatagramTerminal& terminal,
                                       adapter::ConnectionRequest& request,
                                       adapter::PrivateData data) override {
        return std::make_unique<Answer>(wiring_, terminal, static_cast<Request&>(request), data);
    }

private:
    const Wiring wiring_;
};

}  // namespace

std::unique_ptr<ConnectionManager> make_manager(Device& device) {
    return std::make_unique<Manager>(device);
}

}  // namespace dapple::verbs::socket_cm
