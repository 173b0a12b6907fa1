#pragma once

#include <chrono>
#include <optional>

#include "adapter/work.h"
#include "soft_adapter/shm/channel.h"

// Copies straight between two processes' memory, in a way that the owner can revoke.
//
// The copier announces the key and puts the remote iovec in shared memory, runs a fence, and only
// then checks the key in the owner's table and makes the call. The owner suspends the key, runs a
// fence, and looks for an announcement. So either the copier sees that the key is gone, or the
// owner sees the copy. The owner then zeroes the iovec, so that a call not yet made moves nothing,
// and waits until the copy ends or the copier is stopped or gone.
//
// The call names a process by its id, which may have passed to another by then. So the remote
// iovec begins with a word that only the owner has: see IdentityPage.
namespace dapple::soft::shm {

// How long the owner waits before it admits that it cannot tell.
inline constexpr std::chrono::seconds kRevocationPatience{1};

enum class Direction : bool { from_peer, to_peer };

// One side of a copy: segments, and where in them it starts.
struct Place {
    adapter::Segments segments;
    std::uint32_t offset;
};

// The remote segments bear the peer's keys. With `tail_last`, the final 8 bytes land after the
// rest. False if any of it was not copied; the ring is then the way.
bool copy_directly(Channel& channel, Direction direction, Place local, Place remote,
                   std::uint32_t size, bool tail_last = false) noexcept;

// Sees to it that the peer copies no more with that suspended key, or with any over a channel that
// is no longer attached. False if it cannot tell.
bool end_peers_copy(CopyGuard& guard, const Peer& peer, const Fd& socket,
                    std::optional<RemoteKey> key) noexcept;

// Whether the peer has closed the channel with that socket, exited, or become another program.
bool has_let_go(const Peer& peer, const Fd& socket) noexcept;

}  // namespace dapple::soft::shm
