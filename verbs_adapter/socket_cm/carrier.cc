#include "verbs_adapter/socket_cm/carrier.h"

#include "verbs_adapter/socket_cm/dialogues.h"
#include "verbs_adapter/socket_cm/listener.h"

namespace dapple::verbs::socket_cm {
namespace {

class Carrier final : public handshake::Carrier {
public:
    explicit Carrier(const Device& device) noexcept : device_(device) {}

    const char* name() const noexcept override { return "sockets"; }
    SocketAddress address() const noexcept override { return device_.port().addresses.front(); }

    SocketAddress resolve(const adapter::Destination& peer) const noexcept override {
        return device_.port().resolve(peer.socket());
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              handshake::RequestObserver& observer) override {
        return socket_cm::listen(device_.reactor(), address(), port, observer);
    }

    std::unique_ptr<handshake::Dialogue> call(const adapter::Destination& peer,
                                              const Message& request,
                                              handshake::Party& party) override {
        return std::make_unique<Caller>(device_.reactor(), resolve(peer), request, party);
    }

private:
    const Device& device_;
};

}  // namespace

std::unique_ptr<handshake::Carrier> make_carrier(const Device& device) {
    return std::make_unique<Carrier>(device);
}

}  // namespace dapple::verbs::socket_cm
