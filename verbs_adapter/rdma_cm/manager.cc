#include "verbs_adapter/rdma_cm/manager.h"

#include "verbs_adapter/rdma_cm/channel.h"
#include "verbs_adapter/rdma_cm/connection.h"
#include "verbs_adapter/rdma_cm/exchange.h"
#include "verbs_adapter/rdma_cm/listener.h"
#include "verbs_adapter/rdma_cm/messages.h"
#include "verbs_adapter/rdma_cm/transitions.h"

namespace dapple::verbs::rdma_cm {
namespace {

class Manager final : public ConnectionManager {
public:
    explicit Manager(Device& device) : channel_(device) { warn_of_ignored_settings(device.site()); }

    const char* name() const noexcept override { return "rdma_cm"; }
    SocketAddress address() const noexcept override {
        return channel_.device().port().addresses.front();
    }

    PrivateDataLimits private_data_limits() const noexcept override {
        return {kConnectBytes, kAcceptBytes, kRejectBytes - kRejectHeaderBytes};
    }

    std::unique_ptr<adapter::Listener> listen(std::uint16_t port,
                                              adapter::ListenerObserver& observer) override {
        return rdma_cm::listen(channel_, port, observer);
    }

    std::unique_ptr<Connection> connect(Terminal& terminal, const adapter::Destination& peer,
                                        adapter::PrivateData data, ReadLimits reads) override {
        return rdma_cm::connect(channel_, terminal, peer.socket(), data, reads);
    }

    std::unique_ptr<Connection> accept(Terminal& terminal, adapter::ConnectionRequest& request,
                                       adapter::PrivateData data) override {
        return rdma_cm::accept(channel_, terminal, static_cast<Request&>(request), data);
    }

    void activate(ibv_qp& datagram_queue_pair) override {
        rdma_cm::activate(channel_, datagram_queue_pair);
    }

    std::unique_ptr<Connection> ask(DatagramTerminal& terminal, const adapter::Destination& peer,
                                    adapter::PrivateData data, Deadline deadline) override {
        return rdma_cm::ask(channel_, terminal, peer.socket(), data, deadline);
    }

    std::unique_ptr<Connection> answer(DatagramTerminal& terminal,
                                       adapter::ConnectionRequest& request,
                                       adapter::PrivateData data) override {
        return rdma_cm::answer(channel_, terminal, static_cast<Request&>(request), data);
    }

private:
    Channel channel_;
};

}  // namespace

std::unique_ptr<ConnectionManager> make_manager(Device& device) {
    return std::make_unique<Manager>(device);
}

}  // namespace dapple::verbs::rdma_cm
