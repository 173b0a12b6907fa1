#include "soft_adapter/shm/channel/copy_guard.h"

#include <poll.h>

#include "base/membarrier.h"

namespace dapple::soft::shm {

// Sequentially consistent, against the fence in RegionViews::map().
void bar_accesses(MappedGuard& guard) noexcept {
    if (guard.is_open.exchange(0) != 0 && guard.has_views.load() != 0) fence_other_processes();
}

// A process closes its sockets, on exit or exec, only when its other threads have ended.
bool has_let_go(const Peer& peer, const Fd& socket) noexcept {
    pollfd closing{.fd = socket.get(), .events = POLLRDHUP};
    return (::poll(&closing, 1, 0) == 1 && (closing.revents & POLLRDHUP) != 0) || peer.has_exited();
}

bool try_to_end_copy(CopyGuard& guard, const Peer& peer, const Fd& socket,
                     std::optional<RemoteKey> key) noexcept {
    // Both acquires pair with the releases in the copier's Announcement.
    if (guard.turn.load(std::memory_order_acquire) % 2 == 0 ||
        (key && guard.key.load(std::memory_order_acquire).host() != *key)) {
        sanitizer::acquired_from_peer();
        return true;
    }

    // The addresses, not the lengths: a copy stops at a null address, but goes on past an empty
    // vector, and would put the body's bytes in the tail's place.
    for (iovec& vector : guard.remote) set_base(vector, 0);
    std::atomic_thread_fence(std::memory_order_seq_cst);  // before we see the peer stopped
    return has_let_go(peer, socket) || peer.is_halted();
}

}  // namespace dapple::soft::shm
