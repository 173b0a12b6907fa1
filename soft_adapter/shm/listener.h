#pragma once

#include <list>
#include <optional>

#include "base/acceptor.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/greeting.h"
#include "soft_adapter/transport.h"

// The side of a handshake that listens, and the request that it makes of a call.
namespace dapple::soft::shm {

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
    std::optional<adapter::DatagramPeer> accept_datagrams(DatagramRouter& router, Origin own,
                                                          adapter::PrivateData data) override;

private:
    // Sends the acceptance, and gives up the wiring. Empty if the peer has gone.
    std::optional<Wiring> answer(const ChannelNumber& number, Origin origin,
                                 adapter::PrivateData data);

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

}  // namespace dapple::soft::shm
