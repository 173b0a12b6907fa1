#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/reactor.h"
#include "soft_adapter/shm/channel/hub.h"
#include "soft_adapter/shm/channel/peer.h"
#include "soft_adapter/shm/channel/region_views.h"
#include "soft_adapter/shm/channel/ring_poller.h"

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

// A ring each way to one peer, and the means to get that peer's attention. Its group's lock guards
// it.
class Channel final : public RingPoller::Rings {
public:
    Channel(Hub& hub, PollGroup& group, ChannelNumber number, Wiring wiring, Protocol& protocol);
    ~Channel() override;

    PollGroup& group() const noexcept { return group_; }
    Peer& peer() const noexcept { return *wiring_.peer; }
    Origin peer_origin() const noexcept { return wiring_.peer_origin; }
    RegionViews& views() noexcept { return views_; }

    bool will_be_polled() const noexcept {
        return is_active() && !is_summoned() && group_.will_be_polled();
    }

    // Whether this turn has time for more copying. If not, the channel is polled in the next.
    bool may_copy() noexcept {
        if (!group_.is_spent()) [[likely]] {
            return true;
        }
        resume_later();
        return false;
    }

    // Follows anything that the peer must act on. False if it is closing, and may never see it.
    bool notify() noexcept {
        // A fence belongs here, between our stores and this load, but would cost each message a
        // cache miss. A peer that stops watching keeps polling for a while instead: see RingPoller.
        std::atomic_signal_fence(std::memory_order_seq_cst);
        return other().watching.load(std::memory_order_relaxed) != 0 || mark_ready();
    }
    void ring_doorbell() const noexcept;
    // Has the peer's service thread look at the ring, even if its program seems to be polling.
    void wake_peer() noexcept {
        if (own().ringing.exchange(1) == 0) ring_doorbell();  // ordered as in mark_ready()
    }
    // No notice will come for those frames, so the poller is told of their pages.
    void note_recall() noexcept {
        if (out.holds_pages() && !is_active()) resume_later();
    }

    // Closing. This makes the peer's notify() fail from now on. With `awaits_frames`, every frame
    // for which it has succeeded can be seen once this returns.
    void announce_closing(bool awaits_frames) noexcept;
    // Its protocol hears no more of it, and the peer starts no more copies over it.
    void withdraw() noexcept;
    bool has_peers_copy_ended() const noexcept;

private:
    void resume_later() noexcept override { task_.raise(); }
    void rest() noexcept override;

    bool mark_ready() noexcept;
    bool on_readable() noexcept;
    void on_task() noexcept;

    Hub& hub_;
    PollGroup& group_;
    RingPoller& poller_;
    ChannelNumber number_;
    Wiring wiring_;
    RegionViews views_{peer(), peer_origin(), own().guard.mapped};
    bool is_withdrawn_ = false;
    Deadline withdrawn_at_;
    std::atomic<bool> has_socket_closed_ = false;
    PollGroup::Task task_;
    std::optional<Watch> watch_;
};

}  // namespace dapple::soft::shm
