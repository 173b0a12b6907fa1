#include "soft_adapter/shm/channel.h"

#include <sys/socket.h>

#include "soft_adapter/shm/direct_copy.h"

namespace dapple::soft::shm {

Channel::Channel(Hub& hub, ChannelNumber number, Wiring wiring, Protocol& protocol)
    : hub_(hub),
      number_(std::move(number)),
      wiring_(std::move(wiring)),
      protocol_(protocol),
      own_(wiring_.segment.as<Segment>()->sides[wiring_.side]),
      other_(wiring_.segment.as<Segment>()->sides[1 - wiring_.side]),
      watch_(hub.engine().reactor(), wiring_.socket.get(), [this] { on_readable(); }),
      in(*wiring_.segment.as<Segment>(), wiring_.side),
      out(*wiring_.segment.as<Segment>(), wiring_.side) {
    // Relaxed: a hint, since a direct copy that fails falls back to the ring.
    own_.can_copy.store(peer().allows_direct_copy() ? 1 : 0, std::memory_order_relaxed);
    hub.attach(number_, *this);
    own_.attached.store(1, std::memory_order_relaxed);  // if seen late, the ring serves meanwhile
}

Channel::~Channel() {
    hub_.detach(number_);
    // The fence is the one that direct_copy.h calls for.
    own_.attached.store(0, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const bool has_ended = end_peers_copy(other_.guard, peer(), socket(), std::nullopt);
    // A child may hold the descriptor too, so closing it would not be enough. The other direction
    // is left to tell when the peer lets go.
    ::shutdown(socket().get(), SHUT_WR);
    if (has_ended) return;
    hub_.remember_copy(
        {std::move(wiring_.socket), std::move(wiring_.segment), &other_.guard, wiring_.peer});
}

void Channel::hang_up() const noexcept { ::shutdown(wiring_.socket.get(), SHUT_RDWR); }

// Sequentially consistent throughout, against Hub::want_doorbell(): either the peer sees the flag
// after asking for the doorbell, or we see that it asked. Rings are thinned out for each channel,
// not for the board: one that is lost with its channel must not stand in for those of the others.
bool Channel::raise_flag() noexcept {
    Board& board = peer().board();
    const std::uint32_t word = wiring_.peer_channel / 64;
    board.ready[word].fetch_or(std::uint64_t{1} << wiring_.peer_channel % 64);
    board.summary.fetch_or(std::uint64_t{1} << word / Board::kWordsPerSummaryBit);
    if (board.wants_doorbell.load() != 0 && own_.ringing.exchange(1) == 0) ring_doorbell();
    return other_.closing.load() == 0;
}

// Against raise_flag(): either the peer sees `closing`, or we see its frame. One that has just seen
// "watching" runs no fence, so the channel cools off as it does when it is left: see Hub.
void Channel::announce_closing(bool awaits_frames) noexcept {
    own_.closing.store(1);
    own_.watching.store(0);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!awaits_frames || !hub_.is_active(number_) || other_.closing.load() != 0) return;
    const Deadline cool = Clock::now() + Hub::kCoolingTime;
    while (Clock::now() < cool) cpu_relax();
}

void Channel::rest() noexcept {
    const bool is_ours_to_release = !protocol_.has_frames_in_use();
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

void Channel::on_readable() noexcept {
    char ring = 0;
    const ssize_t size = ::recv(wiring_.socket.get(), &ring, sizeof ring, 0);
    const bool closed = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    sanitizer::acquired_from_peer();
    other_.ringing.store(0);  // before the look at the flags: see raise_flag()
    Hub& hub = hub_;
    protocol_.on_socket(closed);
    hub.on_doorbell();
}

}  // namespace dapple::soft::shm
