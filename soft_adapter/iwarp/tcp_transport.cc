#include "soft_adapter/iwarp/tcp_transport.h"

#include "base/settings.h"
#include "soft_adapter/iwarp/interface.h"
#include "soft_adapter/iwarp/stream_link.h"

namespace dapple::soft::iwarp {
namespace {

Options read_options() {
    static_assert(settings::kTcpFrameBytes.range->most == kLongestSegment);
    return {
        .wants_crc = settings::number(settings::kTcpCrc) != 0,
        .longest_segment = static_cast<std::uint32_t>(settings::number(settings::kTcpFrameBytes)),
        .peer_timeout = std::chrono::seconds(settings::number(settings::kTcpTimeout))};
}

class Tcp final : public Transport {
public:
    Tcp(Engine& engine, const Options& options)
        : context_{engine, options, Poller(engine.reactor(), engine.has_transports()),
                   Closer(engine.reactor(), options.peer_timeout)} {}

    bool reaches(const SocketAddress& /*peer*/) const override { return true; }

    std::unique_ptr<Link> connect(ConnectedQueuePair& queue_pair, const SocketAddress& peer,
                                  adapter::PrivateData data) override {
        auto link = std::make_unique<StreamLink>(context_, queue_pair);
        link->dial(peer, data);
        return link;
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override {
        return std::make_unique<Listener>(context_, port, observer);
    }

    void poll() noexcept override {
        context_.poller.poll();
        if (std::exchange(context_.bytes_copied, 0) >= kLongCopy) {
            context_.engine.progress().note_long_work();
        }
    }
    void set_attended(bool attended) noexcept override { context_.poller.set_attended(attended); }
    bool sweep(Deadline /*now*/) noexcept override { return false; }

private:
    static constexpr std::size_t kLongCopy = 32 * 1024;

    Context context_;
};

}  // namespace

std::unique_ptr<Engine> create_engine(Reactor& reactor, const char* name) {
    adapter::Capabilities capabilities = Engine::common_capabilities();
    capabilities.device_name = name;
    capabilities.max_connect_data = kMostPrivateData;
    capabilities.max_accept_data = kMostPrivateData;
    capabilities.max_reject_data = kMostPrivateData - kRejectMarkBytes;
    return std::make_unique<Engine>(reactor, std::move(capabilities),
                                    choose_address(settings::text(settings::kTcpInterface)));
}

void add_transport(Engine& engine) {
    engine.add_transport(std::make_unique<Tcp>(engine, read_options()));
}

}  // namespace dapple::soft::iwarp
