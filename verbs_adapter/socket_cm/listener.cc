#include "verbs_adapter/socket_cm/listener.h"

#include <algorithm>
#include <list>
#include <new>
#include <utility>
#include <vector>

#include "base/acceptor.h"
#include "verbs_adapter/socket_cm/dialogues.h"

namespace dapple::verbs::socket_cm {
namespace {

class Request final : public handshake::Request, Line::Handler {
public:
    Request(Reactor& reactor, std::unique_ptr<Line> line, Message message)
        : reactor_(reactor),
          peer_(line->peer()),
          message_(std::move(message)),
          line_(std::move(line)) {
        line_->hand_to(*this);
    }
    ~Request() override { turn_away(Kind::refusal, {}); }

    SocketAddress peer() const noexcept override { return peer_; }
    const Message& message() const noexcept override { return message_; }
    bool is_withdrawn() const noexcept override { return !line_; }

    void reject(adapter::PrivateData data) noexcept override { turn_away(Kind::reject, data); }

    std::unique_ptr<handshake::Dialogue> answer(const Message& reply,
                                                handshake::Party& party) override {
        return std::make_unique<Callee>(reactor_, line_, reply, party);
    }

private:
    // Before an answer, either means that the peer has given up.
    void on_message(const Message& /*message*/) noexcept override { line_.reset(); }
    void on_hangup(int /*error*/) noexcept override { line_.reset(); }

    void turn_away(Kind kind, adapter::PrivateData data) noexcept {
        const std::unique_ptr<Line> line = std::move(line_);
        if (!line) return;
        data = data.first(std::min(data.size(), kMostPrivateBytes));
        try {
            line->send({kind, {.datagram = is_datagram()}, {data.begin(), data.end()}});
        } catch (const std::bad_alloc&) {
            return;  // the closed socket says no as well
        }
    }

    Reactor& reactor_;
    const SocketAddress peer_;
    const Message message_;
    std::unique_ptr<Line> line_;
};

class Listener final : public adapter::Listener {
public:
    Listener(Reactor& reactor, std::vector<Fd> sockets, std::uint16_t port,
             handshake::RequestObserver& observer)
        : reactor_(reactor), observer_(observer), port_(port) {
        for (Fd& socket : sockets) {
            acceptors_.emplace_back(reactor_, std::move(socket), [this](Fd accepted) {
                Arrival& arrival = arrivals_.emplace_front(*this, std::move(accepted));
                arrival.position = arrivals_.begin();
            });
        }
    }

    std::uint16_t port() const noexcept override { return port_; }

private:
    // A caller whose request has yet to come.
    class Arrival final : Line::Handler {
    public:
        Arrival(Listener& listener, Fd socket)
            : listener_(listener),
              line_(std::make_unique<Line>(listener.reactor_, std::move(socket),
                                           static_cast<Line::Handler&>(*this))),
              silence_(listener.reactor_, [this] { leave(); }) {
            silence_.start(kLongestSilence);
        }

        std::list<Arrival>::iterator position;

    private:
        void on_message(const Message& message) noexcept override {
            Listener& listener = listener_;
            std::unique_ptr<Line> line = std::move(line_);
            leave();
            if (message.kind == Kind::request) listener.deliver(std::move(line), message);
        }
        void on_hangup(int /*error*/) noexcept override { leave(); }
        void leave() noexcept { listener_.arrivals_.erase(position); }

        Listener& listener_;
        std::unique_ptr<Line> line_;
        Timer silence_;
    };

    void deliver(std::unique_ptr<Line> line, const Message& message) noexcept try {
        observer_.on_request(std::make_unique<Request>(reactor_, std::move(line), message));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the closed socket refuses
    }

    Reactor& reactor_;
    handshake::RequestObserver& observer_;
    const std::uint16_t port_;
    std::list<Arrival> arrivals_;
    std::list<Acceptor> acceptors_;
};

}  // namespace

std::unique_ptr<adapter::Listener> listen(Reactor& reactor, const network::Presence& presence,
                                          const network::PortPlan& ports, std::uint16_t port,
                                          handshake::RequestObserver& observer) {
    const auto listen_at = [&](std::uint16_t tcp_port) {
        return std::make_unique<Listener>(reactor,
                                          network::listen_on_tcp(presence, ports, tcp_port),
                                          tcp_port - kPortOffset, observer);
    };
    return port != 0 ? listen_at(port + kPortOffset) : ports.listen_on_any(listen_at);
}

}  // namespace dapple::verbs::socket_cm
