#include "verbs_adapter/socket_cm/listener.h"

#include <sys/socket.h>

#include <algorithm>
#include <list>
#include <new>
#include <utility>

#include "base/acceptor.h"
#include "verbs_adapter/device/datagram_key.h"

namespace dapple::verbs::socket_cm {
namespace {

// The kernel cuts this down to its own limit.
constexpr int kBacklog = 1 << 16;

Fd listen_at(const SocketAddress& address, std::uint16_t qualifier) {
    const std::uint16_t port = qualifier == 0 ? 0 : qualifier + kPortOffset;
    const auto out_of_reach = [&] {
        return Error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2,
                     "qualifier " + std::to_string(qualifier) + " needs TCP port " +
                         std::to_string(port) + ", which is reserved. Use one from 24 to 64535.");
    };
    if (port == 0 && qualifier != 0) throw out_of_reach();

    Fd socket = open_socket(address.family());
    if (::bind(socket.get(), address.with_port(port).get(), address.size()) == 0 &&
        ::listen(socket.get(), kBacklog) == 0) {
        return socket;
    }
    if (errno == EACCES) throw out_of_reach();
    if (errno != EADDRINUSE) throw_errno("listen");
    throw Error(qualifier == 0 ? DAT_CONN_QUAL_UNAVAILABLE : DAT_CONN_QUAL_IN_USE);
}

class Listener final : public adapter::Listener {
public:
    Listener(const Wiring& wiring, Fd socket, adapter::ListenerObserver& observer)
        : wiring_(wiring),
          reactor_(wiring.device().reactor()),
          observer_(observer),
          port_(local_address(socket).port() - kPortOffset),
          acceptor_(reactor_, std::move(socket), [this](Fd accepted) {
              Arrival& arrival = arrivals_.emplace_front(*this, std::move(accepted));
              arrival.position = arrivals_.begin();
          }) {}

    std::uint16_t port() const noexcept override { return port_; }

private:
    // A caller whose request has yet to come, or waits for the SA. An accept must know its path at
    // once, so the program hears of the request only afterwards.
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
            if (query_ || message.kind != Kind::request) return leave();
            try {
                query_ =
                    listener_.wiring_.ask_sa(message.sender, [this, message] { pass_on(message); });
            } catch (const std::bad_alloc&) {
                return leave();
            }
            if (!query_) pass_on(message);
        }
        void pass_on(const Message& message) noexcept {
            Listener& listener = listener_;
            std::unique_ptr<Line> line = std::move(line_);
            const bool has_asked_sa = query_ != nullptr;
            leave();
            listener.deliver(std::move(line), message, has_asked_sa);
        }
        void on_hangup(int /*error*/) noexcept override { leave(); }
        void leave() noexcept { listener_.arrivals_.erase(position); }

        Listener& listener_;
        std::unique_ptr<Line> line_;
        Timer silence_;
        Wiring::SaQuery query_;
    };

    // A request that is dropped here is refused.
    void deliver(std::unique_ptr<Line> line, const Message& message, bool has_asked_sa) noexcept {
        std::unique_ptr<Request> request;
        try {
            request = std::make_unique<Request>(std::move(line), message, has_asked_sa);
        } catch (const std::bad_alloc&) {
            return;
        }
        // OFA DAPL's datagrams have another key, and would vanish without a sign.
        if (message.sender.datagram && message.sender.datagram_key != kDatagramKey) return;
        observer_.on_request(std::move(request));
    }

    const Wiring& wiring_;
    Reactor& reactor_;
    adapter::ListenerObserver& observer_;
    const std::uint16_t port_;
    std::list<Arrival> arrivals_;
    Acceptor acceptor_;
};

}  // namespace

Request::Request(std::unique_ptr<Line> line, Message message, bool has_asked_sa)
    : peer_(line->peer()),
      message_(std::move(message)),
      has_asked_sa_(has_asked_sa),
      line_(std::move(line)) {
    line_->hand_to(*this);
}

std::unique_ptr<Line> Request::take_line(Line::Handler& handler) noexcept {
    if (line_) line_->hand_to(handler);
    return std::move(line_);
}

void Request::turn_away(Kind kind, adapter::PrivateData data) noexcept {
    const std::unique_ptr<Line> line = std::move(line_);
    if (!line) return;
    data = data.first(std::min(data.size(), kMostPrivateBytes));
    try {
        line->send({kind, {.datagram = is_datagram()}, {data.begin(), data.end()}});
    } catch (const std::bad_alloc&) {
        return;  // the closed socket says no as well
    }
}

std::unique_ptr<adapter::Listener> listen(const Wiring& wiring, std::uint16_t port,
                                          adapter::ListenerObserver& observer) {
    return std::make_unique<Listener>(
        wiring, listen_at(wiring.device().port().addresses.front(), port), observer);
}

}  // namespace dapple::verbs::socket_cm
