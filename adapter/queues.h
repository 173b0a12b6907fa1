#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "adapter/diagnosis.h"
#include "adapter/memory.h"
#include "adapter/work.h"
#include "base/clock.h"
#include "base/non_movable.h"
#include "base/socket_address.h"

namespace dapple::adapter {

using PrivateData = std::span<const std::byte>;

class CompletionObserver {
public:
    // Under the domain's lock. True if the queue is to stay armed.
    virtual bool on_completion() noexcept = 0;

protected:
    ~CompletionObserver() = default;
};

// The outcome of a transport's short path for a poll. If it declines, poll() must decide.
enum class Polled : std::uint8_t { empty, taken, declined };

// Completions in the order they came. It never overflows, whatever its nominal size: work keeps
// its place in its own queue until its completion is taken, and the adapter keeps room for all the
// queues that report here. Completions outlive their queue pair.
class CompletionQueue : NonMovable {
public:
    virtual ~CompletionQueue() = default;

    // Data path. Takes the oldest completion. Returns 0 if there is none, and otherwise how many
    // were at hand, this one included.
    virtual std::size_t poll(PolledCompletion& out) noexcept = 0;

    // Data path. Brings in all that has finished and returns how many wait, taking none.
    virtual std::size_t pending() noexcept = 0;

    // Data path. Counts the polls that did long work, after which a waiter looks at its clock.
    virtual std::uint32_t long_polls() const noexcept { return 0; }

    // Data path. Asks for on_completion() when the next completion comes that notifies, whether or
    // not anyone polls. Failures and markers always notify. If a poll takes that completion at
    // once, the request may stay in force instead.
    virtual void arm() noexcept = 0;

    // Keeps room for that many more markers, in place of any earlier number.
    virtual void reserve_markers(std::size_t count) = 0;
    // Uses that room for an Operation::marker, behind everything that has finished so far.
    virtual void append_marker() noexcept = 0;

    // A hint of the new nominal size. A failure changes nothing.
    virtual void resize(std::size_t entries) = 0;
};

class SharedReceiveObserver {
public:
    virtual void on_low_watermark() noexcept = 0;  // under the domain's lock
    virtual void on_failure() noexcept = 0;

protected:
    ~SharedReceiveObserver() = default;
};

struct QueueShape {
    std::uint32_t depth;  // may be 0
    std::uint32_t segments;

    bool operator==(const QueueShape&) const = default;
};

// Receives that several queue pairs draw from.
class SharedReceiveQueue : NonMovable {
public:
    struct Load {
        std::uint32_t available;    // not yet drawn
        std::uint32_t outstanding;  // posted, and the completion not yet taken
    };

    virtual ~SharedReceiveQueue() = default;

    // Data path. DAT_INSUFFICIENT_RESOURCES when `depth` are outstanding.
    virtual DAT_RETURN post(const Receive& receive) noexcept = 0;

    virtual Load load() noexcept = 0;
    // DAT_INVALID_STATE if more than `depth` are outstanding. A failure changes nothing.
    virtual void resize(std::uint32_t depth) = 0;
    // Asks for one on_low_watermark(), when a draw leaves fewer available. 0 withdraws it.
    virtual void set_low_watermark(std::uint32_t level) = 0;
};

// The way to a peer's datagram queue pairs, good for every datagram queue pair of the domain.
class AddressHandle : NonMovable {
public:
    virtual ~AddressHandle() = default;
};

// Where to connect to. An address by LID has no room for the port.
struct Destination {
    SocketAddress address;
    std::uint16_t port;

    SocketAddress socket() const noexcept { return address.with_port(port); }
};

// A peer that asks to connect. Destroying it unanswered refuses the peer as if nobody listened.
class ConnectionRequest : NonMovable {
public:
    virtual ~ConnectionRequest() = default;

    virtual SocketAddress peer() const noexcept = 0;  // with its port, if it has room
    virtual std::uint16_t peer_port() const noexcept { return peer().port(); }
    virtual PrivateData private_data() const noexcept = 0;
    virtual bool is_datagram() const noexcept = 0;

    // The peer gets DAT_CONNECTION_EVENT_PEER_REJECTED with this data.
    virtual void reject(PrivateData data) noexcept = 0;
};

struct DatagramPeer {
    std::unique_ptr<AddressHandle> handle;
    std::uint32_t queue;  // for Request::destination_queue
    SocketAddress address;
    bool accepted_here;
};

class QueuePairObserver {
public:
    // `data` is the passive side's, and empty on that side.
    virtual void on_established(std::uint16_t local_port, PrivateData data) noexcept = 0;

    // Comes exactly once after connect() or accept(), when all outstanding work has its completion
    // queued. `event` is a DAT_CONNECTION_EVENT_*; `data` comes with PEER_REJECTED. If
    // disconnect() has ended an attempt, `why` says what that was waiting for.
    virtual void on_closed(DAT_EVENT_NUMBER event, PrivateData data,
                           const Diagnosis& why) noexcept = 0;

    // A datagram queue pair gets one of these two for each connect() or accept(), and neither of
    // the above. `data` is what the other side gave.
    virtual void on_peer_found(DatagramPeer peer, PrivateData data) noexcept = 0;
    virtual void on_peer_refused(DAT_EVENT_NUMBER event, PrivateData data, const Destination& peer,
                                 const Diagnosis& why) noexcept = 0;

    // The device reported a fault of this queue pair, outside any one operation.
    virtual void on_fault() noexcept = 0;

    // Under the domain's lock. It holds that many receives. Returns the next watermark.
    virtual std::uint32_t on_high_watermark(std::uint32_t receives) noexcept = 0;

protected:
    ~QueuePairObserver() = default;
};

struct QueuePairConfig {
    ProtectionDomain* domain;
    CompletionQueue* request_completions;  // null only with a depth of 0
    CompletionQueue* receive_completions;  // likewise, and with no shared queue
    CompletionQueue* connection_markers;   // where the observer appends them, if anywhere
    CompletionQueue* lane_completions;     // a lane's go there, and the first two only do its work
    SharedReceiveQueue* shared_receives;   // replaces `receives` if set
    QueueShape requests;
    QueueShape receives;
    std::uint32_t reads_in;
    std::uint32_t reads_out;
    bool datagram;
    bool notifies_only_if_solicited;
    DAT_HANDLE owner;
    QueuePairObserver* observer;

    bool operator==(const QueuePairConfig&) const = default;
};

struct Bind {
    Window& window;
    Region* region;  // null to unbind
    std::uint64_t address;
    std::uint64_t length;
    Access access;
    DAT_HANDLE owner;
    std::uint64_t cookie;
    std::uint8_t flags;
};

// One connection's send and receive queues; it is never connected twice. A datagram queue pair is
// ready from the start, and its connect() and accept() only exchange addresses, any number of
// times.
//
// All accepted work ends exactly once and in order. Work posted after the close is flushed at once.
// Any failed completion closes the connection as broken. The destructor disconnects abruptly and
// flushes, without telling the observer.
class QueuePair : NonMovable {
public:
    struct Load {
        std::uint32_t requests;  // posted and not finished
        std::uint32_t receives;  // likewise; of a shared queue, those drawn and not finished
        std::uint64_t receives_finished;
    };

    virtual ~QueuePair() = default;

    // Data path. DAT_INSUFFICIENT_RESOURCES when the queue is full. Suppressed requests make room
    // by themselves. Receives may be posted before the connection starts, requests only after
    // accept() or on_established().
    virtual DAT_RETURN post(const Request& request) noexcept = 0;
    virtual DAT_RETURN post(const Receive& receive) noexcept = 0;

    // Data path. Waits for room in a full queue as a post does, for a bind, which does not.
    virtual void await_credit() noexcept = 0;
    // Queues a bind among the requests and returns the window's new key.
    virtual RemoteKey bind(const Bind& bind) = 0;

    // These two throw only for a local failure, and then change nothing. A refusal is retried for
    // kConnectPatience. A datagram exchange gives up at the deadline; the DAT layer times the rest.
    virtual void connect(const Destination& peer, PrivateData data, Deadline deadline) = 0;
    virtual void accept(ConnectionRequest& request, PrivateData data) = 0;

    // Ends the connection or the attempt; both sides see DISCONNECTED. A graceful one lets the
    // posted requests finish first, and an abrupt one may follow it.
    virtual void disconnect(bool graceful) noexcept = 0;

    // A close on the data path flushes at once, and on_closed() follows from the service thread.
    // This brings that forward, for a program that has seen the flush.
    virtual void report_close() noexcept {}

    // Takes over the posted receives of `other`, which never started to connect. They fit.
    virtual void adopt_receives(QueuePair& other) = 0;

    virtual Load load() noexcept = 0;
    // Asks for on_high_watermark() when it holds more receives than that, which may be at once. It
    // holds one of a shared queue's while a message is placed, however briefly.
    virtual void set_high_watermark(std::uint32_t level) noexcept = 0;
};

inline constexpr std::uint32_t kNoWatermark = UINT32_MAX;

// Programs often connect just before their peer listens.
inline constexpr std::chrono::milliseconds kConnectPatience{250};

}  // namespace dapple::adapter
