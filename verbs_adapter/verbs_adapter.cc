#include "verbs_adapter/verbs_adapter.h"

#include "verbs_adapter/capabilities.h"
#include "verbs_adapter/device/datagram_key.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/device/memory.h"
#include "verbs_adapter/device/ports.h"
#include "verbs_adapter/handshake/manager.h"
#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/connected_queue_pair.h"
#include "verbs_adapter/queues/datagram_queue_pair.h"
#include "verbs_adapter/queues/lane.h"
#include "verbs_adapter/queues/shared_queue.h"
#include "verbs_adapter/rdma_cm/manager.h"
#include "verbs_adapter/socket_cm/carrier.h"
#include "verbs_adapter/ud_cm/carrier.h"

namespace dapple::verbs {
namespace {

std::unique_ptr<ConnectionManager> make_manager(Device& device) {
    if (!device.port().uses_sockets()) return rdma_cm::make_manager(device);
    const bool uses_ud = device.port().manager == ManagerKind::ud &&
                         device.query_port().link_layer == IBV_LINK_LAYER_INFINIBAND;
    auto wiring =
        std::make_unique<const handshake::Wiring>(device, uses_ud ? ud_cm::kQKey : kDatagramKey);
    auto carrier = socket_cm::make_carrier(device);
    if (uses_ud) carrier = ud_cm::make_carrier(*wiring, std::move(carrier));
    return handshake::make_manager(std::move(wiring), std::move(carrier));
}

class Adapter final : public adapter::Adapter {
public:
    Adapter(Port port, Reactor& reactor, adapter::AdapterObserver& observer)
        : device_(std::move(port), reactor, observer),
          manager_(make_manager(device_)),
          capabilities_(capabilities_of(device_, *manager_)) {}

    const adapter::Capabilities& capabilities() const noexcept override { return capabilities_; }
    SocketAddress address() const noexcept override { return manager_->address(); }

    std::unique_ptr<adapter::ProtectionDomain> create_domain() override {
        return std::make_unique<Domain>(device_);
    }

    std::unique_ptr<adapter::CompletionQueue> create_completion_queue(
        std::size_t entries, adapter::CompletionObserver& observer) override {
        return std::make_unique<CompletionQueue>(device_, domains_, entries, &observer);
    }

    std::unique_ptr<adapter::SharedReceiveQueue> create_shared_queue(
        adapter::ProtectionDomain& domain, adapter::QueueShape shape,
        adapter::SharedReceiveObserver& observer) override {
        return std::make_unique<SharedQueue>(device_, domains_, static_cast<Domain&>(domain), shape,
                                             observer);
    }

    std::unique_ptr<adapter::QueuePair> create_queue_pair(
        const adapter::QueuePairConfig& wanted) override {
        adapter::QueuePairConfig config = wanted;
        if (device_.driver().misses_solicited_messages) config.notifies_only_if_solicited = false;
        if (config.datagram) {
            return std::make_unique<DatagramQueuePair>(device_, domains_, *manager_, config);
        }
        return std::make_unique<ConnectedQueuePair>(device_, domains_, *manager_, config);
    }

    std::unique_ptr<adapter::Lane> create_lane(const adapter::LaneConfig& config) override {
        return std::make_unique<Lane>(device_, domains_, *manager_, config);
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override {
        return manager_->listen(port, observer);
    }

    // The device makes progress by itself.
    void hand_over() noexcept override {}

private:
    Device device_;
    queues::DomainPool domains_;
    std::unique_ptr<ConnectionManager> manager_;
    adapter::Capabilities capabilities_;
};

}  // namespace

std::unique_ptr<adapter::Adapter> open(const PortName& name, Reactor& reactor,
                                       adapter::AdapterObserver& observer) {
    return std::make_unique<Adapter>(usable_port(name), reactor, observer);
}

}  // namespace dapple::verbs
