#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <optional>

#include "base/fd.h"
#include "base/mapping.h"
#include "base/reactor.h"
#include "soft_adapter/shm/channel/layout.h"
#include "soft_adapter/shm/channel/peer_keys.h"

namespace dapple::soft::shm {

// Another IA on this host. All connections to it share one, whatever their domains.
class Peer : NonMovable {
public:
    // `regions` is empty unless it maps them.
    Peer(pid_t pid, const Fd& page, const Fd& keys, Fd regions, bool try_direct_copy);

    IaPage& page() const noexcept { return *page_.as<IaPage>(); }
    PeerKeys& keys() noexcept { return keys_; }
    pid_t pid() const noexcept { return pid_; }
    // Where in its IdentityPage a direct copy must begin.
    std::uint64_t scratch_address() const noexcept {
        return identity_page_ + offsetof(IdentityWords, scratch);
    }

    // Whether we may call process_vm_readv and process_vm_writev on it.
    // Relaxed: a copy that is tried too late fails.
    bool allows_direct_copy() const noexcept {
        return allows_direct_copy_.load(std::memory_order_relaxed);
    }
    void forbid_direct_copy() noexcept {
        allows_direct_copy_.store(false, std::memory_order_relaxed);
    }

    // Whether we may map its regions, and from what.
    bool maps_regions() const noexcept { return static_cast<bool>(region_file_); }
    const Fd& region_file() const noexcept { return region_file_; }

    // Whether copy_directly() has a chance.
    bool is_reachable() const noexcept { return allows_direct_copy() || maps_regions(); }

    // Each unbroken spell of polling has a number. Relaxed: it only steers a choice between two
    // correct ways.
    std::uint32_t spell() const noexcept { return page().attended.load(std::memory_order_relaxed); }
    bool is_attended() const noexcept { return spell() % 2 != 0; }

    bool has_exited() const noexcept;
    // True if none of its threads can be inside a system call that copies: all are stopped or dead.
    bool is_halted() const noexcept;

    // Its sockets tell of its exit too, unless a child of it has inherited them. Where the kernel
    // cannot watch the process, that has to do. The handler may take only leaf locks.
    void watch_for_exit(Reactor& reactor, std::function<void(const Peer&)> handler);

private:
    bool probe() const noexcept;

    pid_t pid_;
    Mapping page_;
    PeerKeys keys_;
    std::uint64_t identity_page_;
    std::atomic<bool> allows_direct_copy_;
    Fd region_file_;
    Fd process_;
    std::optional<Watch> exit_watch_;
};

}  // namespace dapple::soft::shm
