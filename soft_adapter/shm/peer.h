#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "base/fd.h"
#include "base/mapping.h"
#include "base/reactor.h"
#include "soft_adapter/shm/layout.h"
#include "soft_adapter/shm/peer_keys.h"

namespace dapple::soft::shm {

// Another IA on this host. All connections to it share one.
class Peer : NonMovable {
public:
    Peer(pid_t pid, const Fd& board, const Fd& keys, bool try_direct_copy);

    Board& board() const noexcept { return *board_.as<Board>(); }
    PeerKeys& keys() noexcept { return keys_; }
    pid_t pid() const noexcept { return pid_; }
    // Where in its IdentityPage a direct copy must begin.
    std::uint64_t scratch_address() const noexcept {
        return identity_page_ + offsetof(IdentityWords, scratch);
    }

    // Whether we may call process_vm_readv and process_vm_writev on it.
    bool allows_direct_copy() const noexcept { return allows_direct_copy_; }
    void forbid_direct_copy() noexcept { allows_direct_copy_ = false; }

    // Relaxed: it only steers a choice between two correct ways.
    bool is_attended() const noexcept {
        return board().attended.load(std::memory_order_relaxed) != 0;
    }

    bool has_exited() const noexcept;
    // True if none of its threads can be inside a system call that copies: all are stopped or dead.
    bool is_halted() const noexcept;

    // Its sockets tell of its exit too, unless a child of it has inherited them. Where the kernel
    // cannot watch the process, that has to do.
    void watch_for_exit(Reactor& reactor, std::function<void(const Peer&)> handler);

private:
    bool probe() const noexcept;

    pid_t pid_;
    Mapping board_;
    PeerKeys keys_;
    std::uint64_t identity_page_;
    bool allows_direct_copy_;
    Fd process_;
    std::optional<Watch> exit_watch_;
};

}  // namespace dapple::soft::shm
