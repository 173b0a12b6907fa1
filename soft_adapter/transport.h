#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "adapter/adapter.h"
#include "base/clock.h"
#include "soft_adapter/key_table.h"
#include "soft_adapter/mapped/exporter.h"
#include "soft_adapter/progress/scheduler.h"

// What the software engine needs from a way of moving frames.
namespace dapple::soft {

class ConnectedQueuePair;
class DatagramRouter;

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

    // Ahead of shut(): what has gone wrong, or what its handshake is waiting for.
    virtual adapter::Diagnosis diagnosis() const noexcept = 0;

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
    // The same for a datagram queue pair.
    virtual std::optional<adapter::DatagramPeer> accept_datagrams(DatagramRouter& router,
                                                                  Origin own,
                                                                  adapter::PrivateData data) = 0;
};

// The calling side of an exchange of datagram addresses.
class Inquiry : NonMovable {
public:
    virtual ~Inquiry() = default;
    virtual adapter::Diagnosis diagnosis() const noexcept = 0;  // as a Link's
};

class InquiryObserver {
public:
    // Either may destroy the inquiry, and `data` outlives that.
    virtual void on_found(adapter::DatagramPeer peer, adapter::PrivateData data) noexcept = 0;
    virtual void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept = 0;

protected:
    ~InquiryObserver() = default;
};

// Its calls come under the control lock, except where noted.
class Transport : NonMovable {
public:
    virtual ~Transport() = default;

    virtual adapter::TransportKind kind() const noexcept = 0;
    virtual bool reaches(const SocketAddress& peer) const = 0;
    // The outcome of these two comes later, never from inside the call.
    virtual std::unique_ptr<Link> connect(ConnectedQueuePair& queue_pair, const SocketAddress& peer,
                                          adapter::PrivateData data) = 0;
    virtual std::unique_ptr<Inquiry> inquire(DatagramRouter& router, const SocketAddress& peer,
                                             Origin own, adapter::PrivateData data,
                                             InquiryObserver& observer) = 0;
    virtual std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                                      adapter::ListenerObserver& observer) = 0;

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
