#include "soft_adapter/shm/shm_transport.h"

#include "soft_adapter/shm/datagram.h"
#include "soft_adapter/shm/handshake.h"
#include "soft_adapter/shm/hub.h"
#include "soft_adapter/shm/reliable_link.h"

namespace dapple::soft::shm {
namespace {

class SharedMemory final : public Transport {
public:
    explicit SharedMemory(Engine& engine) : hub_(engine), datagrams_(hub_) {}

    bool reaches(const SocketAddress& peer) const override { return peer.is_local(); }

    std::unique_ptr<Link> connect(ConnectedQueuePair& queue_pair, const SocketAddress& peer,
                                  adapter::PrivateData data) override {
        auto link = std::make_unique<ReliableLink>(hub_, queue_pair);
        link->dial(peer.port(), data);
        return link;
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override {
        return std::make_unique<Listener>(hub_, port, observer);
    }

    std::unique_ptr<adapter::QueuePair> create_datagram_queue_pair(
        const adapter::QueuePairConfig& config) override {
        return std::make_unique<DatagramQueuePair>(datagrams_, config);
    }

    void poll() noexcept override { hub_.poll(); }
    void set_attended(bool attended) noexcept override { hub_.set_attended(attended); }
    bool sweep(Deadline now) noexcept override { return hub_.sweep(now); }
    bool await_copies(RemoteKey key) noexcept override { return hub_.await_copies(key); }

private:
    Hub hub_;
    DatagramRouter datagrams_;
};

}  // namespace

void add_transport(Engine& engine) { engine.add_transport(std::make_unique<SharedMemory>(engine)); }

std::unique_ptr<adapter::Adapter> open(Reactor& reactor) {
    adapter::Capabilities capabilities = Engine::common_capabilities();
    capabilities.device_name = "dapple-shm";
    capabilities.max_connect_data = kMaxPrivateData;
    capabilities.max_accept_data = kMaxPrivateData;
    capabilities.max_reject_data = kMaxPrivateData;
    capabilities.datagrams = true;
    auto engine =
        std::make_unique<Engine>(reactor, std::move(capabilities), SocketAddress::loopback());
    add_transport(*engine);
    return engine;
}

}  // namespace dapple::soft::shm
