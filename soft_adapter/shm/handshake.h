#pragma once

#include <functional>
#include <list>
#include <optional>

#include "base/acceptor.h"
#include "soft_adapter/redial.h"
#include "soft_adapter/shm/channel.h"
#include "soft_adapter/shm/greeting.h"
#include "soft_adapter/transport.h"

// Making a channel: the side that connects, the side that listens, and a request in between.
namespace dapple::soft::shm {

// One attempt to connect. It ends by calling one of its two handlers, which may destroy it.
class Dialer : NonMovable {
public:
    struct Handlers {
        // If this throws, `refused` follows.
        std::function<void(ChannelNumber, Wiring, adapter::PrivateData)> connected;
        std::function<void(DAT_EVENT_NUMBER, adapter::PrivateData)> refused;
    };

    Dialer(Hub& hub, std::uint16_t port, const Greeting& greeting, Handlers handlers);

private:
    enum class Stage : std::uint8_t { called, invited, sent_files, introduced };

    void attempt();
    void retry() noexcept;
    void on_readable() noexcept;
    void take(const Received& message);
    void send_files() noexcept;
    void finish(const Greeting& acceptance);
    void give_up(DAT_EVENT_NUMBER event, adapter::PrivateData data = {}) noexcept;

    Hub& hub_;
    std::uint16_t port_;
    ChannelNumber number_;
    Greeting greeting_;
    Handlers handlers_;
    Redial redial_;
    bool out_of_patience_ = false;
    Stage stage_ = Stage::called;
    SharedFile segment_;
    pid_t listener_ = 0;
    std::shared_ptr<Peer> peer_;
    Fd socket_;
    std::optional<Watch> watch_;
    Timer timer_;
    std::optional<Turnstile::Turn> turn_;
    RetryLine::Place shortage_;
};

class Request final : public Incoming {
public:
    Request(Hub& hub, const Greeting& greeting, Wiring wiring) noexcept
        : hub_(hub), greeting_(greeting), wiring_(std::move(wiring)) {}

    SocketAddress peer() const noexcept override;
    adapter::PrivateData private_data() const noexcept override { return greeting_.private_data(); }
    bool is_datagram() const noexcept override {
        return greeting_.kind == Greeting::Kind::connect_datagram;
    }
    void reject(adapter::PrivateData data) noexcept override;
    std::unique_ptr<Link> accept(ConnectedQueuePair& queue_pair,
                                 adapter::PrivateData data) override;

    // Sends the acceptance, and gives up the wiring. Empty if the peer has gone.
    std::optional<Wiring> answer(const ChannelNumber& number, Origin origin,
                                 adapter::PrivateData data);

private:
    Hub& hub_;
    Greeting greeting_;
    Wiring wiring_;
};

class Listener final : public adapter::Listener {
public:
    Listener(Hub& hub, std::uint16_t port, adapter::ListenerObserver& observer);

    std::uint16_t port() const noexcept override { return port_; }

private:
    // Connected, and not yet a request.
    struct Caller {
        Fd socket;
        pid_t pid;
        std::optional<Greeting> call;
        Mapping segment;
        std::shared_ptr<Peer> peer;
        std::optional<Watch> watch;
        std::optional<Turnstile::Turn> turn;
        std::optional<RetryLine::Place> shortage;
    };
    using Position = std::list<Caller>::iterator;
    // False if the caller is done with.
    using Step = bool (Listener::*)(Position);

    void on_call(Fd socket);
    void run(Step step, Position caller) noexcept;
    bool take_message(Position caller);
    bool invite(Position caller);
    bool send_files(Position caller);

    Hub& hub_;
    std::uint16_t port_;
    adapter::ListenerObserver& observer_;
    std::list<Caller> callers_;
    Acceptor acceptor_;
};

// Shared memory has no source ports, so a channel's number stands in for one.
constexpr std::uint16_t nominal_port(std::uint32_t channel) noexcept {
    return static_cast<std::uint16_t>(32768 + channel % 16384);
}

}  // namespace dapple::soft::shm
