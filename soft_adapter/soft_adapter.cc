#include "soft_adapter/soft_adapter.h"

#include "adapter/network/short_address.h"
#include "soft_adapter/completion_queue.h"
#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/datagrams/datagram_queue_pair.h"
#include "soft_adapter/lane.h"
#include "soft_adapter/memory.h"
#include "soft_adapter/shared_receive_queue.h"

namespace dapple::soft {
namespace {

// One port on every transport.
class Listeners final : public adapter::Listener {
public:
    Listeners(const Engine::Transports& transports, std::uint16_t port,
              adapter::ListenerObserver& observer)
        : port_(port) {
        // A network's ports are the likelier to be taken, and its refusal says the most.
        for (std::size_t left = transports.size(); left > 0; --left) {
            each_.push_back(transports[left - 1]->listen(port, observer));
        }
    }

    std::uint16_t port() const noexcept override { return port_; }

private:
    std::uint16_t port_;
    std::vector<std::unique_ptr<adapter::Listener>> each_;
};

}  // namespace

adapter::Capabilities Adapter::common_capabilities() {
    constexpr std::uint32_t kPlenty = 1 << 20;
    return {.vendor_name = "Dapple",
            .max_queue_pairs = kMaxQueuePairs,
            .max_queue_depth = kPlenty,
            .max_segments = kMaxSegments,
            .max_read_segments = kMaxSegments,
            .max_reads_in = 128,
            .max_reads_out = 128,
            .max_completion_queues = kPlenty,
            .max_domains = kPlenty,
            .max_regions = KeyView::kSlots / 2,
            .max_region_bytes = UINT64_MAX,
            .max_windows = KeyView::kSlots / 4,
            .max_shared_queues = kMaxQueuePairs,
            .max_shared_depth = kPlenty,
            .max_message_bytes = 1U << 31,
            .mtu = kDatagramBytes,
            .lane_buffers = kLaneBuffers,
            .lane_buffer_bytes = kLaneBufferBytes,
            .atomics = true,
            .immediate_data = true,
            .datagrams = true,
            .queue_pair_windows = true};
}

SocketAddress Adapter::address() const noexcept { return network::with_summary(engine_.address()); }

std::unique_ptr<adapter::ProtectionDomain> Adapter::create_domain() {
    return std::make_unique<Domain>(engine_);
}

// A software queue is as long as the work that may report to it, whatever was asked.
std::unique_ptr<adapter::CompletionQueue> Adapter::create_completion_queue(
    std::size_t /*entries*/, adapter::CompletionObserver& observer) {
    return std::make_unique<CompletionQueue>(engine_.scheduler(), &observer);
}

std::unique_ptr<adapter::SharedReceiveQueue> Adapter::create_shared_queue(
    adapter::ProtectionDomain& /*domain*/, adapter::QueueShape shape,
    adapter::SharedReceiveObserver& observer) {
    return std::make_unique<SharedReceiveQueue>(engine_.scheduler().domains(), shape, observer);
}

std::unique_ptr<adapter::QueuePair> Adapter::create_queue_pair(
    const adapter::QueuePairConfig& config) {
    if (!config.datagram) return std::make_unique<ConnectedQueuePair>(engine_, config);
    if (!datagrams_) datagrams_.emplace(engine_);
    return std::make_unique<DatagramQueuePair>(*datagrams_, config);
}

std::unique_ptr<adapter::Lane> Adapter::create_lane(const adapter::LaneConfig& config) {
    return std::make_unique<Lane>(engine_, config);
}

std::unique_ptr<adapter::Listener> Adapter::listen(std::uint16_t port,
                                                   adapter::ListenerObserver& observer) {
    const auto listen_on = [&](std::uint16_t chosen) {
        return std::make_unique<Listeners>(engine_.transports(), chosen, observer);
    };
    return port != 0 ? listen_on(port) : ports_.listen_on_any(listen_on);
}

}  // namespace dapple::soft
