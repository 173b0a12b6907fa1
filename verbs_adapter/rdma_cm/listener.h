#pragma once

#include <cstdint>
#include <memory>

#include "adapter/adapter.h"
#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/rdma_cm/channel.h"
#include "verbs_adapter/rdma_cm/messages.h"

namespace dapple::verbs::rdma_cm {

// Destroying its Id unanswered makes the kernel refuse the peer.
class Request final : public adapter::ConnectionRequest, Handler {
public:
    Request(Id id, const rdma_cm_event& event);

    SocketAddress peer() const noexcept override { return peer_; }
    adapter::PrivateData private_data() const noexcept override { return data_.bytes(); }
    bool is_datagram() const noexcept override { return is_datagram_; }
    void reject(adapter::PrivateData data) noexcept override;

    // Null once the peer has given up.
    rdma_cm_id* id() const noexcept { return id_.get(); }
    Id take_id(Handler& handler) noexcept {
        return id_ ? handled_by(handler, std::move(id_)) : Id();
    }

    // What the peer is ready for, seen from this side.
    ReadLimits reads() const noexcept { return reads_; }
    std::uint32_t datagram_queue() const noexcept { return datagram_queue_; }

private:
    void on_event(const rdma_cm_event& event) noexcept override;

    Id id_;
    SocketAddress peer_;
    bool is_datagram_;
    Message data_;
    ReadLimits reads_{};
    std::uint32_t datagram_queue_ = 0;
};

// Listens at every address of the IA's port, for connections and for datagram exchanges. The
// wildcard address would keep IAs on other ports from using the same number.
std::unique_ptr<adapter::Listener> listen(Channel& channel, std::uint16_t port,
                                          adapter::ListenerObserver& observer);

}  // namespace dapple::verbs::rdma_cm
