#pragma once

#include <optional>

#include "soft_adapter/shm/channel/layout.h"
#include "soft_adapter/shm/channel/peer.h"

// The owner's side of a copy that a peer makes straight in its memory. See direct_copy.h.
namespace dapple::soft::shm {

// The owner may clear it at any time. Relaxed: each side's fence orders it.
inline void set_base(iovec& vector, std::uint64_t address) noexcept {
    std::atomic_ref(vector.iov_base).store(bytes_at(address), std::memory_order_relaxed);
}

// Sees to it that the peer starts no copy with that suspended key, or with any over a channel that
// is no longer attached. False while one may be under way.
bool try_to_end_copy(CopyGuard& guard, const Peer& peer, const Fd& socket,
                     std::optional<RemoteKey> key) noexcept;

// Whether the peer has closed the channel with that socket, exited, or become another program.
bool has_let_go(const Peer& peer, const Fd& socket) noexcept;

}  // namespace dapple::soft::shm
