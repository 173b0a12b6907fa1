#include "soft_adapter/shm/channel/channel.h"

#include <sys/socket.h>

#include "soft_adapter/shm/channel/copy_guard.h"

namespace dapple::soft::shm {

Channel::Channel(Hub& hub, PollGroup& group, ChannelNumber number, Wiring wiring,
                 Protocol& protocol)
    : Rings(*wiring.segment.as<Segment>(), wiring.side, protocol),
      hub_(hub),
      group_(group),
      poller_(group.poller<RingPoller>(Medium::shared_memory, hub.engine().scheduler().timers())),
      number_(std::move(number)),
      wiring_(std::move(wiring)),
      task_(group, [this] { on_task(); }) {
    watch_.emplace(hub.engine().reactor(), wiring_.socket.get(),
                   Watch::Leaf{[this] { return on_readable(); }});
    // Relaxed: a hint, since a direct copy that fails falls back to the ring.
    own().can_copy.store(peer().is_reachable() ? 1 : 0, std::memory_order_relaxed);
    hub.attach(number_, {&task_, &other().guard, &peer(), &wiring_.socket});
    own().attached.store(1, std::memory_order_relaxed);  // if seen late, the ring serves meanwhile
}

Channel::~Channel() {
    withdraw();
    const bool has_ended = has_peers_copy_ended();
    // A child may hold the descriptor too, so closing it would not be enough. The other direction
    // is left to tell when the peer lets go.
    ::shutdown(wiring_.socket.get(), SHUT_WR);
    if (has_ended) {
        hub_.detach(number_);
    } else {
        hub_.detach_with_copy(number_, wiring_.socket, wiring_.segment, wiring_.peer);
    }
}

void Channel::withdraw() noexcept {
    if (!std::exchange(is_withdrawn_, true)) withdrawn_at_ = Clock::now();
    watch_.reset();
    poller_.remove(*this);
    // The fence is the one that direct_copy.h calls for.
    own().attached.store(0, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    bar_accesses(other().guard.mapped);
}

bool Channel::has_peers_copy_ended() const noexcept {
    return hub_.has_copy_ended({&other().guard, &peer(), &wiring_.socket},
                               Clock::now() - withdrawn_at_);
}

// Sequentially consistent throughout, against Hub::want_doorbell(): either the peer sees the bit
// after asking for the doorbell, or we see that it asked. Rings are thinned out for each channel,
// not for the IA: one that is lost with its channel must not stand in for those of the others.
bool Channel::mark_ready() noexcept {
    ReadyBitmap& ready = peer().page().ready;
    const std::uint32_t word = wiring_.peer_channel / 64;
    ready.words[word].fetch_or(std::uint64_t{1} << wiring_.peer_channel % 64);
    ready.summary.fetch_or(std::uint64_t{1} << word / ReadyBitmap::kWordsPerSummaryBit);
    if (ready.wants_doorbell.load() != 0 && own().ringing.exchange(1) == 0) ring_doorbell();
    fence_if_weakly_ordered();  // the frame's stamp is only released: see announce_closing()
    return other().closing.load() == 0;
}

// Against mark_ready(): either the peer sees `closing`, or we see its frame. One that has just seen
// "watching" runs no fence, so the channel cools off as it does when it is left: see RingPoller.
void Channel::announce_closing(bool awaits_frames) noexcept {
    own().closing.store(1);
    own().watching.store(0);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!awaits_frames || !is_active() || other().closing.load() != 0) return;
    const Deadline cool = Clock::now() + RingPoller::kCoolingTime;
    while (Clock::now() < cool) cpu_relax();
}

void Channel::rest() noexcept {
    views_.drop_stale();
    const bool is_ours_to_release = !protocol().has_frames_in_use();
    if (is_ours_to_release) out.release(out.consumed());
    out.discard_free_pages();
    // A ring that is full has asked already.
    if (is_ours_to_release && out.holds_pages() && out.has_free_frame()) {
        out.publish({.type = FrameType::nothing, .flags = FrameHeader::kNotify}, 0);
        notify();
    }
}

// If the socket is full the peer has rings enough, and if it is closed we shall hear of that.
void Channel::ring_doorbell() const noexcept {
    const char ring = 0;
    ::send(wiring_.socket.get(), &ring, sizeof ring, MSG_NOSIGNAL);
}

// On the service thread, without the group's lock.
bool Channel::on_readable() noexcept {
    char ring = 0;
    const ssize_t size = ::recv(wiring_.socket.get(), &ring, sizeof ring, 0);
    const bool closed = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    sanitizer::acquired_from_peer();
    // Before the look at the bitmap: see mark_ready(). An exchange, to acquire the frames of a peer
    // that found it set and so did not ring.
    other().ringing.exchange(0);
    if (closed) has_socket_closed_.store(true, std::memory_order_relaxed);  // the task carries it
    task_.raise();
    hub_.on_doorbell();
    return !closed;
}

void Channel::on_task() noexcept {
    if (is_withdrawn_) return;
    if (has_socket_closed_.load(std::memory_order_relaxed)) {
        protocol().on_hang_up();
    } else {
        poller_.serve(*this);
    }
}

}  // namespace dapple::soft::shm
