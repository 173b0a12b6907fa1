#pragma once

#include <list>
#include <optional>

#include "base/acceptor.h"
#include "soft_adapter/iwarp/context.h"
#include "soft_adapter/iwarp/mpa.h"
#include "soft_adapter/redial.h"
#include "soft_adapter/transport.h"

// Making a stream: the side that connects, the side that listens, and a request in between.
namespace dapple::soft::iwarp {

// A refusal by the program starts with OFA DAPL's mark, which tells it from one by the transport.
inline constexpr std::uint32_t kRejectMarkBytes = 4;

class DialerObserver {
public:
    // Either may destroy the dialer. If the first throws, the second follows.
    virtual void on_connected(Fd socket, const Terms& terms, adapter::PrivateData data) = 0;
    virtual void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept = 0;

protected:
    ~DialerObserver() = default;
};

// One attempt to connect.
class Dialer : NonMovable {
public:
    Dialer(Context& context, const SocketAddress& peer, std::uint32_t reads_out,
           adapter::PrivateData data, DialerObserver& observer);

private:
    void attempt();
    void on_timer() noexcept;
    void on_socket() noexcept;
    void on_writable();
    void on_readable();
    void on_reply(const MpaMessage& reply);
    void on_failure(int error) noexcept;

    Context& context_;
    SocketAddress peer_;
    DialerObserver& observer_;
    std::uint32_t reads_asked_;
    MpaMessage request_;
    Redial redial_;
    std::optional<DAT_EVENT_NUMBER> verdict_;
    bool tries_loopback_ = false;
    bool was_hung_up_on_ = false;
    unsigned drops_ = 0;
    Fd socket_;
    std::optional<MpaReader> reader_;  // once the request is sent
    std::optional<Watch> watch_;
    Timer timer_;
};

class Request final : public Incoming {
public:
    Request(Context& context, Fd socket, const MpaMessage& request) noexcept;
    ~Request() override;

    SocketAddress peer() const noexcept override { return peer_; }
    adapter::PrivateData private_data() const noexcept override { return request_.private_data(); }
    bool is_datagram() const noexcept override { return false; }
    void reject(adapter::PrivateData data) noexcept override;
    std::unique_ptr<Link> accept(ConnectedQueuePair& queue_pair,
                                 adapter::PrivateData data) override;

private:
    MpaMessage reply() const noexcept;

    Context& context_;
    Fd socket_;
    SocketAddress peer_;
    MpaMessage request_;
};

// Listens on the IA's address and on loopback.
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
