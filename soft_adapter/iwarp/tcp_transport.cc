#include "soft_adapter/iwarp/tcp_transport.h"

#include "base/settings.h"
#include "soft_adapter/iwarp/datagram_route.h"
#include "soft_adapter/iwarp/handshake.h"
#include "soft_adapter/iwarp/listener.h"
#include "soft_adapter/iwarp/stream_link.h"
#include "soft_adapter/soft_adapter.h"

namespace dapple::soft::iwarp {
namespace {

Options read_options(network::Families families) {
    static_assert(settings::kTcpFrameBytes.range->most == kLongestSegment);
    return {
        .wants_crc = settings::number(settings::kTcpCrc) != 0,
        .longest_segment = static_cast<std::uint32_t>(settings::number(settings::kTcpFrameBytes)),
        .peer_timeout = std::chrono::seconds(settings::number(settings::kTcpTimeout)),
        .presence = network::choose_presence(settings::text(settings::kTcpInterface), families),
        .ports = network::PortPlan::from_setting()};
}

class Tcp final : public Transport {
public:
    Tcp(Engine& engine, const Options& options)
        : context_{engine,
                   options,
                   !engine.transports().empty(),
                   SocketSet(engine.reactor()),
                   SocketSet(engine.reactor()),
                   Closer(engine.reactor(), options.peer_timeout)} {}

    adapter::TransportKind kind() const noexcept override { return adapter::TransportKind::tcp; }
    bool reaches(const SocketAddress& /*peer*/) const override { return true; }

    std::unique_ptr<Link> connect(ConnectedQueuePair& queue_pair, const SocketAddress& peer,
                                  adapter::PrivateData data) override {
        auto link = std::make_unique<StreamLink>(context_, queue_pair);
        link->dial(peer, data);
        return link;
    }

    std::unique_ptr<Inquiry> inquire(DatagramRouter& router, const SocketAddress& peer, Origin own,
                                     adapter::PrivateData data,
                                     InquiryObserver& observer) override {
        return iwarp::inquire(router, context_, peer, own, data, observer);
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override {
        return std::make_unique<Listener>(context_, port, observer);
    }

    ReadySource& ready_source() noexcept override { return context_.sockets; }

private:
    Context context_;
};

}  // namespace

std::unique_ptr<adapter::Adapter> open(Reactor& reactor, const char* name,
                                       network::Families families,
                                       void (*add_quicker_transport)(Engine&)) {
    const Options options = read_options(families);
    adapter::Capabilities capabilities = Adapter::common_capabilities();
    capabilities.device_name = name;
    capabilities.max_connect_data = kMostPrivateData;
    capabilities.max_accept_data = kMostPrivateData;
    capabilities.max_reject_data = kMostPrivateData - kRejectMarkBytes;
    auto opened = std::make_unique<Adapter>(reactor, std::move(capabilities), options.presence.own,
                                            options.ports);
    Engine& engine = opened->engine();
    if (add_quicker_transport != nullptr) add_quicker_transport(engine);
    engine.add_transport(std::make_unique<Tcp>(engine, options));
    return opened;
}

}  // namespace dapple::soft::iwarp
