#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>

#include "adapter/adapter.h"

// The interface between queue pairs and a way of connecting them. A connection manager finds the
// peer, exchanges private data and takes the hardware queue pair through its states. It knows
// nothing of work or completions. Everything here runs under the control lock.
namespace dapple::verbs {

// One connection, or one exchange of datagram addresses. Destroying it ends that and tells the
// peer.
class Connection : NonMovable {
public:
    virtual ~Connection() = default;
    // Why its handshake has failed, or what that is waiting for.
    virtual adapter::Diagnosis diagnosis() const noexcept = 0;
};

// A connected queue pair, as its Connection sees it. No event comes before connect() or accept()
// has returned.
class Terminal {
public:
    // A new hardware queue pair in the reset state, in place of any earlier one. A Connection that
    // keeps a share of it may do so only to delay its destruction.
    virtual std::shared_ptr<ibv_qp> renew_hardware() = 0;
    // Says that the hardware queue pair now takes receives.
    virtual void start_receiving() noexcept = 0;
    // Sends what the peer's device answers by itself. If that goes unanswered, the connection
    // breaks.
    virtual void probe() noexcept = 0;

    virtual void on_established(std::uint16_t local_port, adapter::PrivateData data) noexcept = 0;
    // `event` is a DAT_CONNECTION_EVENT_*. This destroys the Connection, so `data` lies outside it.
    virtual void on_ended(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept = 0;
    // In its place, for a notice of a disconnect that can overtake the acknowledgement or the error
    // that decides how the last requests complete. This destroys the Connection, now or soon.
    virtual void on_peer_left() noexcept = 0;

protected:
    ~Terminal() = default;
};

// Where a peer's datagram queue pair is.
struct DatagramRoute {
    ibv_ah_attr path;
    std::uint32_t queue;
    std::uint32_t key;  // its Q_Key
    SocketAddress address;
    bool accepted_here;
};

// A datagram queue pair, as an exchange sees it. Each exchange ends in one call, which destroys it.
class DatagramTerminal {
public:
    virtual std::uint32_t queue_number() const noexcept = 0;
    virtual void on_found(Connection& exchange, const DatagramRoute& route,
                          adapter::PrivateData data) noexcept = 0;
    virtual void on_refused(Connection& exchange, DAT_EVENT_NUMBER event,
                            adapter::PrivateData data) noexcept = 0;

protected:
    ~DatagramTerminal() = default;
};

struct ReadLimits {
    std::uint8_t in;
    std::uint8_t out;
};

struct PrivateDataLimits {
    std::uint32_t connect;
    std::uint32_t accept;
    std::uint32_t reject;
};

// Its calls throw only for a local failure, and then leave the request as it was.
class ConnectionManager : NonMovable {
public:
    virtual ~ConnectionManager() = default;

    virtual const char* name() const noexcept = 0;
    virtual SocketAddress address() const noexcept = 0;  // the IA's
    virtual PrivateDataLimits private_data_limits() const noexcept = 0;
    virtual bool qualifiers_wrap() const noexcept { return false; }  // see Capabilities
    virtual std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                                      adapter::ListenerObserver& observer) = 0;

    virtual std::unique_ptr<Connection> connect(Terminal& terminal,
                                                const adapter::Destination& peer,
                                                adapter::PrivateData data, ReadLimits reads) = 0;
    virtual std::unique_ptr<Connection> accept(Terminal& terminal,
                                               adapter::ConnectionRequest& request,
                                               adapter::PrivateData data) = 0;

    // Takes a datagram queue pair from the reset state to the ready one.
    virtual void activate(ibv_qp& datagram_queue_pair) = 0;
    virtual std::unique_ptr<Connection> ask(DatagramTerminal& terminal,
                                            const adapter::Destination& peer,
                                            adapter::PrivateData data, Deadline deadline) = 0;
    virtual std::unique_ptr<Connection> answer(DatagramTerminal& terminal,
                                               adapter::ConnectionRequest& request,
                                               adapter::PrivateData data) = 0;
};

}  // namespace dapple::verbs
