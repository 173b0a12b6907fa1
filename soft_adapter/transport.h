#pragma once

#include <memory>

#include "adapter/adapter.h"
#include "base/clock.h"

// What the software engine needs from a way of moving frames. The IA's mutex is held for all of it.
namespace dapple::soft {

class ConnectedQueuePair;

// One connection, or the attempt to make one. It reports to its queue pair, and is destroyed only
// with it, so it may close that queue pair as the last thing that one of its calls does.
class Link : NonMovable {
public:
    virtual ~Link() = default;

    // Carries out a request that has none before it, if it can be finished on the spot.
    virtual bool try_now(const adapter::Request& request) noexcept = 0;

    // The queue pair has new requests.
    virtual void transmit() noexcept = 0;

    // A receive was posted, or one is at last available from the shared queue.
    virtual void on_receive_posted() noexcept = 0;

    // Takes in what has arrived, ahead of a close that the program asked for.
    virtual void drain() noexcept = 0;

    // Whether the oldest request is suppressed, and will leave the queue as soon as word comes from
    // the peer, with nothing for either program to do.
    virtual bool awaits_silent_success() noexcept { return false; }

    // Tells the peer, and lets go of the program's memory. Only the destructor follows.
    virtual void shut(bool broken) noexcept = 0;
};

class Incoming : public adapter::ConnectionRequest {
public:
    // If the peer has given up, returns null. If it throws, the request can still be answered.
    virtual std::unique_ptr<Link> accept(ConnectedQueuePair& queue_pair,
                                         adapter::PrivateData data) = 0;
};

class Transport : NonMovable {
public:
    virtual ~Transport() = default;

    virtual bool reaches(const SocketAddress& peer) const = 0;
    // The outcome comes later, never from inside this call.
    virtual std::unique_ptr<Link> connect(ConnectedQueuePair& queue_pair, const SocketAddress& peer,
                                          adapter::PrivateData data) = 0;
    virtual std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                                      adapter::ListenerObserver& observer) = 0;
    // Null unless the transport has datagrams.
    virtual std::unique_ptr<adapter::QueuePair> create_datagram_queue_pair(
        const adapter::QueuePairConfig& /*config*/) {
        return nullptr;
    }

    // Data path. Does what can be done now, visiting only the connections that are active.
    virtual void poll() noexcept = 0;

    // While the IA is attended the program is polling, and the service thread must not be woken for
    // traffic. Otherwise it must be.
    virtual void set_attended(bool attended) noexcept = 0;

    // Comes every so often while the IA is attended, and afterwards for as long as it returns true.
    virtual bool sweep(Deadline now) noexcept = 0;

    // Places every message that its sender already counts as received, ahead of a revocation.
    virtual void catch_up() noexcept {}

    // The key is suspended. Waits out any copy that a peer is making with it, or returns false.
    virtual bool await_copies(adapter::RemoteKey /*key*/) noexcept { return true; }
};

}  // namespace dapple::soft
