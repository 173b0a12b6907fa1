#include "soft_adapter/shm/shm_transport.h"

#include <string>

#include "base/log.h"
#include "soft_adapter/shm/channel/hub.h"
#include "soft_adapter/shm/datagram_route.h"
#include "soft_adapter/shm/listener.h"
#include "soft_adapter/shm/reliable_link.h"
#include "soft_adapter/soft_adapter.h"

namespace dapple::soft::shm {
namespace {

class SharedMemory final : public Transport {
public:
    explicit SharedMemory(Engine& engine) : hub_(engine) {}

    adapter::TransportKind kind() const noexcept override {
        return adapter::TransportKind::shared_memory;
    }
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

    std::unique_ptr<Inquiry> inquire(DatagramRouter& router, const SocketAddress& peer, Origin own,
                                     adapter::PrivateData data,
                                     InquiryObserver& observer) override {
        return shm::inquire(router, hub_, peer.port(), own, data, observer);
    }

    ReadySource& ready_source() noexcept override { return hub_; }
    bool have_copies_ended(RemoteKey key, Clock::duration awaited) noexcept override {
        return hub_.have_copies_ended(key, awaited);
    }
    mapped::Exporter* exporter() noexcept override { return hub_.exports(); }

private:
    Hub hub_;
};

bool do_rings_fit() noexcept { return sizeof(Segment) <= SharedFile::size_limit(); }

std::string file_size_advice() {
    return "shared memory cannot be used under this limit on file size; raise it (ulimit -f) to " +
           std::to_string(sizeof(Segment) / 1024) + " KiB or more";
}

}  // namespace

void add_transport(Engine& engine) {
    if (do_rings_fit()) {
        engine.add_transport(std::make_unique<SharedMemory>(engine));
    } else {
        log_at(LogLevel::warning, "%s", file_size_advice().c_str());
    }
}

std::unique_ptr<adapter::Adapter> open(Reactor& reactor) {
    if (!do_rings_fit()) {
        throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY, file_size_advice());
    }
    adapter::Capabilities capabilities = Adapter::common_capabilities();
    capabilities.device_name = "dapple-shm";
    capabilities.max_connect_data = kMaxPrivateData;
    capabilities.max_accept_data = kMaxPrivateData;
    capabilities.max_reject_data = kMaxPrivateData;
    auto opened =
        std::make_unique<Adapter>(reactor, std::move(capabilities), SocketAddress::loopback());
    add_transport(opened->engine());
    return opened;
}

}  // namespace dapple::soft::shm
