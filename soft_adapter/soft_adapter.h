#pragma once

#include <memory>
#include <optional>

#include "adapter/adapter.h"
#include "adapter/network/port_plan.h"
#include "soft_adapter/datagrams/router.h"
#include "soft_adapter/engine.h"

namespace dapple::soft {

// An adapter that gives RDMA semantics in software, over one transport or several.
class Adapter final : public adapter::Adapter {
public:
    // The capabilities that do not depend on the transport.
    static adapter::Capabilities common_capabilities();

    Adapter(Reactor& reactor, adapter::Capabilities capabilities, const SocketAddress& address,
            const network::PortPlan& ports = {})
        : capabilities_(std::move(capabilities)), ports_(ports), engine_(reactor, address) {}

    Engine& engine() noexcept { return engine_; }

    const adapter::Capabilities& capabilities() const noexcept override { return capabilities_; }
    SocketAddress address() const noexcept override;
    std::unique_ptr<adapter::ProtectionDomain> create_domain() override;
    std::unique_ptr<adapter::CompletionQueue> create_completion_queue(
        std::size_t entries, adapter::CompletionObserver& observer) override;
    std::unique_ptr<adapter::SharedReceiveQueue> create_shared_queue(
        adapter::ProtectionDomain& domain, adapter::QueueShape shape,
        adapter::SharedReceiveObserver& observer) override;
    std::unique_ptr<adapter::QueuePair> create_queue_pair(
        const adapter::QueuePairConfig& config) override;
    std::unique_ptr<adapter::Lane> create_lane(const adapter::LaneConfig& config) override;
    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override;
    void hand_over() noexcept override { engine_.scheduler().hand_over(); }

private:
    adapter::Capabilities capabilities_;
    network::PortPlan ports_;
    Engine engine_;
    std::optional<DatagramRouter> datagrams_;  // from the first datagram queue pair
};

}  // namespace dapple::soft
