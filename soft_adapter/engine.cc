#include "soft_adapter/engine.h"

#include "base/random.h"
#include "soft_adapter/completion_queue.h"
#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/memory.h"
#include "soft_adapter/shared_receive_queue.h"

namespace dapple::soft {
namespace {

// One port on every transport.
class Listeners final : public adapter::Listener {
public:
    Listeners(const Progress::Transports& transports, std::uint16_t port,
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

adapter::Capabilities Engine::common_capabilities() {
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
            .mtu = 4096,
            .atomics = true,
            .immediate_data = true,
            .queue_pair_windows = true};
}

Engine::Engine(Reactor& reactor, adapter::Capabilities capabilities, const SocketAddress& address)
    : reactor_(reactor),
      capabilities_(std::move(capabilities)),
      address_(address),
      progress_(reactor, transports_) {}

void Engine::add_transport(std::unique_ptr<Transport> transport) {
    transports_.push_back(std::move(transport));
}

Transport* Engine::transport_to(const SocketAddress& peer, const Transport* tried) const {
    for (const auto& transport : transports_) {
        if (tried == nullptr && transport->reaches(peer)) return transport.get();
        if (tried == transport.get()) tried = nullptr;
    }
    return nullptr;
}

void Engine::catch_up() noexcept {
    for (const auto& transport : transports_) transport->catch_up();
}

bool Engine::try_revoke(RemoteKey key) noexcept {
    keys_.suspend(key);
    for (const auto& transport : transports_) {
        if (transport->await_copies(key)) continue;
        keys_.restore(key);
        return false;
    }
    keys_.release(key);
    return true;
}

std::unique_ptr<adapter::ProtectionDomain> Engine::create_domain() {
    return std::make_unique<Domain>(*this);
}

// A software queue is as long as the work that may report to it, whatever was asked.
std::unique_ptr<adapter::CompletionQueue> Engine::create_completion_queue(
    std::size_t /*entries*/, adapter::CompletionObserver& observer) {
    return std::make_unique<CompletionQueue>(*this, observer);
}

std::unique_ptr<adapter::SharedReceiveQueue> Engine::create_shared_queue(
    adapter::ProtectionDomain& /*domain*/, adapter::QueueShape shape,
    adapter::SharedReceiveObserver& observer) {
    return std::make_unique<SharedReceiveQueue>(*this, shape, observer);
}

std::unique_ptr<adapter::QueuePair> Engine::create_queue_pair(
    const adapter::QueuePairConfig& config) {
    if (!config.datagram) return std::make_unique<ConnectedQueuePair>(*this, config);
    auto queue_pair = transports_.front()->create_datagram_queue_pair(config);
    if (!queue_pair) throw Error(DAT_MODEL_NOT_SUPPORTED);
    return queue_pair;
}

std::unique_ptr<adapter::Listener> Engine::listen(std::uint16_t port,
                                                  adapter::ListenerObserver& observer) {
    if (port != 0) return std::make_unique<Listeners>(transports_, port, observer);

    constexpr std::uint16_t kFirstDynamicPort = 49152;
    constexpr unsigned kDynamicPorts = 16384;
    const auto start = random_value<unsigned>();
    for (unsigned tried = 0; tried < kDynamicPorts; ++tried) {
        try {
            const std::uint16_t candidate = kFirstDynamicPort + (start + tried) % kDynamicPorts;
            return std::make_unique<Listeners>(transports_, candidate, observer);
        } catch (const Error& error) {
            if (DAT_GET_TYPE(error.status()) != DAT_CONN_QUAL_IN_USE) throw;
        }
    }
    throw Error(DAT_CONN_QUAL_UNAVAILABLE);
}

}  // namespace dapple::soft
