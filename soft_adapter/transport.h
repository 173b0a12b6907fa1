#pragma once

#include <chrono>
#include <memory>

#include "adapter/adapter.h"
#include "base/clock.h"
#include "soft_adapter/mapped/exporter.h"
#include "soft_adapter/progress/scheduler.h"

// What the software engine needs from a way of moving frames.
namespace dapple::soft {

class ConnectedQueuePair;

// How long a copy that a peer is making is waited for, before we admit that we cannot tell.
inline constexpr std::chrono::seconds kPatienceWithCopies{1};
// The same for an access to a mapped region, before its pages are taken from the peer.
inline constexpr std::chrono::milliseconds kPatienceWithAccesses{250};

// One connection, or the attempt to make one, under its domain's lock. It reports to its queue
// pair, and is destroyed only with it, so it may close that queue pair as the last thing that one
// of its calls does.
class Link : NonMovable {
public:
    virtual ~Link() = default;

    // The queue pair has new requests.
    virtual void transmit() noexcept = 0;

    // After the post of a one-sided request that might lie undone if neither program made another
    // call. If the first returns true, the second follows until it returns false. It polls the
    // link.
    virtual bool should_watch() noexcept { return false; }
    virtual bool watch_requests() noexcept { return false; }

    // A receive was posted, or something else that a message waited for may have come.
    virtual void on_receive_posted() noexcept = 0;

    // Takes in what has arrived, ahead of a close that the program asked for.
    virtual void drain() noexcept = 0;

    // Whether the oldest request, which is suppressed, will leave the queue as soon as word comes
    // from the peer, with nothing for either program to do.
    virtual bool is_success_due() noexcept = 0;

    // The program has asked whether any requests are unfinished. This must not close the link.
    virtual void on_queried() noexcept {}

    // Tells the peer, and starts to let go of the program's memory. Only the next call follows,
    // until it returns true, and then the destructor.
    virtual void shut(bool broken) noexcept = 0;
    virtual bool try_to_let_go() noexcept { return true; }
};

class Incoming : public adapter::ConnectionRequest {
public:
    // If the peer has given up, returns null. If it throws, the request can still be answered.
    virtual std::unique_ptr<Link> accept(ConnectedQueuePair& queue_pair,
                                         adapter::PrivateData data) = 0;
};

// Its calls come under the control lock, except where noted.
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

    virtual ReadySource& ready_source() noexcept = 0;

    // The key is suspended. Cuts short any copy that a peer is making with it, and says whether all
    // are over. They have been `awaited` for that long. It waits for no lock but a leaf.
    virtual bool have_copies_ended(adapter::RemoteKey /*key*/,
                                   Clock::duration /*awaited*/) noexcept {
        return true;
    }

    // Null unless its peers map regions.
    virtual mapped::Exporter* exporter() noexcept { return nullptr; }
};

}  // namespace dapple::soft
