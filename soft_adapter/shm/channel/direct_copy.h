#pragma once

#include "adapter/work.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/channel/mapped_access.h"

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
//
// The part of a range that we can map is copied with no call: see mapped_access.h.
namespace dapple::soft::shm {

// `size` counts against the group's turn, and is no more than a turn's worth. That also bounds how
// long a revocation waits for a peer that is running.
//
// The remote segments bear the peer's keys. With `tail_last`, the final 8 bytes land after the
// rest. False if any of it was not copied; the ring is then the way.
bool copy_directly(Channel& channel, Direction direction, Place local, Place remote,
                   std::uint32_t size, bool tail_last = false) noexcept;

// Whether that has a way to copy all of the peer's segments.
bool can_copy_directly(Channel& channel, adapter::Segments remote) noexcept;

}  // namespace dapple::soft::shm
