#pragma once

#include <memory>
#include <unordered_map>

#include "adapter/adapter.h"
#include "soft_adapter/key_table.h"
#include "soft_adapter/progress.h"
#include "soft_adapter/transport.h"

namespace dapple::soft {

class Window;

inline constexpr std::uint32_t kMaxSegments = 32;
inline constexpr std::uint32_t kMaxQueuePairs = 1 << 16;

// An adapter that gives RDMA semantics in software, over one transport or several. The IA's mutex
// guards all of it, data path included; that mutex costs the thread that polls no atomic operation.
class Engine final : public adapter::Adapter {
public:
    // The capabilities that do not depend on the transport.
    static adapter::Capabilities common_capabilities();

    Engine(Reactor& reactor, adapter::Capabilities capabilities, const SocketAddress& address);

    void add_transport(std::unique_ptr<Transport> transport);
    bool has_transports() const noexcept { return !transports_.empty(); }
    // The first that reaches the peer, of those after `tried`, or null.
    Transport* transport_to(const SocketAddress& peer, const Transport* tried = nullptr) const;

    Reactor& reactor() const noexcept { return reactor_; }
    BiasedMutex& mutex() const noexcept { return reactor_.mutex(); }
    Progress& progress() noexcept { return progress_; }
    KeyTable& keys() noexcept { return keys_; }
    Scope new_scope() noexcept { return Scope{++last_scope_}; }

    // Ahead of a revocation that the program asks for.
    void catch_up() noexcept;

    // No byte moves under the key once this returns true. If it returns false, the key still works.
    bool try_revoke(RemoteKey key) noexcept;

    // The keys that a peer's send may invalidate.
    std::unordered_map<RemoteKey, Window*> bound_windows;

    const adapter::Capabilities& capabilities() const noexcept override { return capabilities_; }
    SocketAddress address() const noexcept override { return address_; }
    std::unique_ptr<adapter::ProtectionDomain> create_domain() override;
    std::unique_ptr<adapter::CompletionQueue> create_completion_queue(
        std::size_t entries, adapter::CompletionObserver& observer) override;
    std::unique_ptr<adapter::SharedReceiveQueue> create_shared_queue(
        adapter::ProtectionDomain& domain, adapter::QueueShape shape,
        adapter::SharedReceiveObserver& observer) override;
    std::unique_ptr<adapter::QueuePair> create_queue_pair(
        const adapter::QueuePairConfig& config) override;
    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override;
    void hand_over() noexcept override { progress_.hand_over(); }

private:
    Reactor& reactor_;
    adapter::Capabilities capabilities_;
    SocketAddress address_;
    KeyTable keys_;
    std::uint32_t last_scope_ = 0;
    Progress::Transports transports_;
    Progress progress_;
};

}  // namespace dapple::soft
