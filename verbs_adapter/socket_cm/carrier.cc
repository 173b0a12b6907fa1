#include "verbs_adapter/socket_cm/carrier.h"

#include "adapter/network/short_address.h"
#include "verbs_adapter/socket_cm/dialogues.h"
#include "verbs_adapter/socket_cm/listener.h"

namespace dapple::verbs::socket_cm {
namespace {

class Carrier final : public handshake::Carrier {
public:
    explicit Carrier(const Device& device)
        : device_(device),
          presence_(device.port().listens_everywhere
                        ? network::everywhere(own_address())
                        : network::Presence{own_address(), {own_address()}}) {}

    const char* name() const noexcept override { return "sockets"; }
    SocketAddress address() const noexcept override { return network::with_summary(own_address()); }

    SocketAddress resolve(const adapter::Destination& peer) const noexcept override {
        return device_.port().resolve(peer.socket());
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              handshake::RequestObserver& observer) override {
        return socket_cm::listen(device_.reactor(), presence_, ports_, port, observer);
    }

    std::unique_ptr<handshake::Dialogue> call(const adapter::Destination& peer,
                                              const Message& request,
                                              handshake::Party& party) override {
        const SocketAddress target =
            resolve(peer).with_port(ports_.port_for(peer.port + kPortOffset));
        return std::make_unique<Caller>(device_.reactor(), ports_, target, request, party);
    }

private:
    const SocketAddress& own_address() const noexcept { return device_.port().addresses.front(); }

    const Device& device_;
    const network::Presence presence_;
    const network::PortPlan ports_ = network::PortPlan::from_setting();
};

}  // namespace

std::unique_ptr<handshake::Carrier> make_carrier(const Device& device) {
    return std::make_unique<Carrier>(device);
}

}  // namespace dapple::verbs::socket_cm
