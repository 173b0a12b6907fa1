#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "adapter/adapter.h"
#include "soft_adapter/key_table.h"
#include "soft_adapter/mapped/shared_pages.h"
#include "soft_adapter/progress/scheduler.h"
#include "soft_adapter/transport.h"

namespace dapple::soft {

inline constexpr std::uint32_t kMaxSegments = 32;
inline constexpr std::uint32_t kMaxQueuePairs = 1 << 16;
inline constexpr std::uint32_t kDatagramBytes = 4096;

// A listener on shared memory has this name in the abstract namespace, with "USER/PORT" after it.
inline constexpr const char* kListenerNames = "dapple-shm/";

// What the objects of one software adapter share: its transports, its keys and its scheduler.
class Engine : NonMovable {
public:
    using Transports = std::vector<std::unique_ptr<Transport>>;

    Engine(Reactor& reactor, const SocketAddress& address);

    // Only while the adapter is opened.
    void add_transport(std::unique_ptr<Transport> transport);
    const Transports& transports() const noexcept { return transports_; }
    // The first that reaches the peer, of those after `tried`, or null.
    Transport* transport_to(const SocketAddress& peer, const Transport* tried = nullptr) const;

    Reactor& reactor() const noexcept { return reactor_; }
    const SocketAddress& address() const noexcept { return address_; }
    Scheduler& scheduler() noexcept { return scheduler_; }
    KeyTable& keys() noexcept { return keys_; }
    Scope new_scope() noexcept { return Scope{++last_scope_}; }  // under the control lock

    // Looking for the cause of a refusal takes long, and only the first few are printed.
    bool may_investigate() noexcept { return investigations_++ < kMostInvestigations; }

    // Null unless regions are mapped.
    mapped::SharedPages* shared_pages() const noexcept { return shared_pages_.get(); }

    // See Transport.
    bool have_peers_copies_ended(RemoteKey key, Clock::duration awaited) noexcept;
    mapped::Exporter* exporter() const noexcept;

    // The keys that a peer's send may invalidate, under a leaf lock.
    std::mutex window_keys_mutex;
    std::unordered_set<RemoteKey> window_keys;

private:
    static constexpr std::uint64_t kMostInvestigations = 16;

    Reactor& reactor_;
    SocketAddress address_;
    KeyTable keys_;
    std::uint32_t last_scope_ = 0;
    std::uint64_t investigations_ = 0;
    Scheduler scheduler_;
    std::shared_ptr<mapped::SharedPages> shared_pages_;
    Transports transports_;
};

}  // namespace dapple::soft
