#pragma once

#include <list>
#include <optional>

#include "base/acceptor.h"
#include "soft_adapter/iwarp/context.h"
#include "soft_adapter/iwarp/wire/mpa.h"
#include "soft_adapter/transport.h"

// The side of a handshake that listens, and the request that it makes of a call.
namespace dapple::soft::iwarp {

class Request final : public Incoming {
public:
    Request(Context& context, Fd socket, const MpaMessage& request) noexcept;
    ~Request() override;

    SocketAddress peer() const noexcept override { return peer_; }
    adapter::PrivateData private_data() const noexcept override { return request_.private_data(); }
    bool is_datagram() const noexcept override { return request_.datagram_queue.has_value(); }
    void reject(adapter::PrivateData data) noexcept override;
    std::unique_ptr<Link> accept(ConnectedQueuePair& queue_pair,
                                 adapter::PrivateData data) override;
    std::optional<adapter::DatagramPeer> accept_datagrams(DatagramRouter& router, Origin own,
                                                          adapter::PrivateData data) override;

private:
    MpaMessage reply() const noexcept;

    Context& context_;
    Fd socket_;
    SocketAddress peer_;
    MpaMessage request_;
};

// Listens wherever the IA is present.
class Listener final : public adapter::Listener {
public:
    Listener(Context& context, std::uint16_t port, adapter::ListenerObserver& observer);

    std::uint16_t port() const noexcept override { return port_; }

private:
    // Beyond this many callers that have yet to send their request, the oldest is dropped.
    static constexpr std::size_t kMostHalfOpen = 256;

    struct Caller {
        Fd socket;
        MpaReader reader{MpaMessage::Kind::request};
        std::optional<Watch> watch;
        std::optional<Timer> deadline;
    };

    enum class Hearing : bool { usual, last };

    void on_call(Fd socket);
    void hear(std::list<Caller>::iterator caller, Hearing hearing);

    Context& context_;
    std::uint16_t port_;
    adapter::ListenerObserver& observer_;
    std::list<Caller> callers_;  // oldest first
    std::list<Acceptor> acceptors_;
};

}  // namespace dapple::soft::iwarp
