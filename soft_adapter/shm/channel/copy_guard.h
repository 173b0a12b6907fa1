#pragma once

#include <functional>
#include <optional>

#include "soft_adapter/shm/channel/layout.h"
#include "soft_adapter/shm/channel/peer.h"

// The owner's side of a copy that a peer makes straight in its memory. See direct_copy.h.
namespace dapple::soft::shm {

// A peer, as it copies over one channel.
struct Copier {
    CopyGuard* guard;
    const Peer* peer;
    const Fd* socket;
};

// All of an IA's.
class Copiers {
public:
    // It holds a leaf lock meanwhile.
    template <typename Visit>
    void for_each(const Visit& visit) noexcept {
        visit_each(std::cref(visit));  // by reference, so that nothing is allocated
    }

protected:
    ~Copiers() = default;

private:
    virtual void visit_each(const std::function<void(const Copier&)>& visit) noexcept = 0;
};

// The owner may clear it at any time. Relaxed: each side's fence orders it.
inline void set_base(iovec& vector, std::uint64_t address) noexcept {
    std::atomic_ref(vector.iov_base).store(bytes_at(address), std::memory_order_relaxed);
}

// Sees to it that the peer starts no copy with that suspended key, or with any over a channel that
// is no longer attached. False while one may be under way.
bool try_to_end_copy(CopyGuard& guard, const Peer& peer, const Fd& socket,
                     std::optional<RemoteKey> key) noexcept;

// The peer begins no more accesses to mapped regions, and any that it has begun can be seen.
void bar_accesses(MappedGuard& guard) noexcept;

// Whether the peer has closed the channel with that socket, exited, or become another program.
bool has_let_go(const Peer& peer, const Fd& socket) noexcept;

}  // namespace dapple::soft::shm
