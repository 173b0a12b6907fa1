#pragma once

#include <memory>

#include "base/reactor.h"
#include "soft_adapter/shm/hub.h"
#include "soft_adapter/shm/peer.h"
#include "soft_adapter/shm/rings.h"

namespace dapple::soft::shm {

// What a handshake yields.
struct Wiring {
    Fd socket;
    Mapping segment;
    std::shared_ptr<Peer> peer;
    unsigned side;
    std::uint32_t peer_channel;
    Origin peer_origin;
};

// What a channel's frames mean.
class Protocol {
public:
    // Does all that can be done now. False if that was nothing. It may destroy the channel.
    virtual bool poll() noexcept = 0;
    // The socket rang, or has closed. It may destroy the channel.
    virtual void on_socket(bool closed) noexcept = 0;
    // Whether anything under way still needs the frames that it has sent, and so awaits a notice.
    virtual bool has_frames_in_use() noexcept = 0;

protected:
    ~Protocol() = default;
};

// A ring each way to one peer, and the means to get that peer's attention.
class Channel : NonMovable {
public:
    Channel(Hub& hub, ChannelNumber number, Wiring wiring, Protocol& protocol);
    ~Channel();

    Protocol& protocol() const noexcept { return protocol_; }
    Peer& peer() const noexcept { return *wiring_.peer; }
    Origin peer_origin() const noexcept { return wiring_.peer_origin; }
    const Fd& socket() const noexcept { return wiring_.socket; }
    Side& own() const noexcept { return own_; }
    Side& other() const noexcept { return other_; }

    // Follows anything that the peer must act on. False if it is closing, and may never see it.
    bool notify() noexcept {
        // A fence belongs here, between our stores and this load, but would cost each message a
        // cache miss. A peer that stops watching keeps polling for a while instead: see Hub.
        std::atomic_signal_fence(std::memory_order_seq_cst);
        return other_.watching.load(std::memory_order_relaxed) != 0 || raise_flag();
    }
    // Makes the peer's notify() fail from now on. With `awaits_frames`, every frame for which it
    // has succeeded can be seen once this returns.
    void announce_closing(bool awaits_frames) noexcept;
    void ring_doorbell() const noexcept;
    // Gives back the pages of the outgoing ring. If some are in use, a notice will come.
    void rest() noexcept;
    // For a peer that has exited, though a child of it holds its end of the socket.
    void hang_up() const noexcept;

private:
    bool raise_flag() noexcept;
    void on_readable() noexcept;

    Hub& hub_;
    ChannelNumber number_;
    Wiring wiring_;
    Protocol& protocol_;
    Side& own_;
    Side& other_;
    Watch watch_;

public:
    RingReader in;
    RingWriter out;
};

}  // namespace dapple::soft::shm
