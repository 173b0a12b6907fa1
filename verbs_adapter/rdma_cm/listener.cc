#include "verbs_adapter/rdma_cm/listener.h"

#include <cerrno>
#include <utility>
#include <vector>

#include "base/byte_order.h"

namespace dapple::verbs::rdma_cm {
namespace {

// The kernel cuts this down to its own limit.
constexpr int kBacklog = 1 << 12;
// A number that is free for connections may be taken for datagrams, or at another address.
constexpr int kTriesForFreePort = 32;

class Listener final : public adapter::Listener, Handler {
public:
    Listener(Channel& channel, adapter::ListenerObserver& observer)
        : channel_(channel), observer_(observer) {}

    std::uint16_t port() const noexcept override { return port_; }

    // False if the port is taken.
    bool open(std::uint16_t port) {
        ids_.clear();
        port_ = port;
        for (const SocketAddress& address : channel_.device().port().addresses) {
            if (!open_at(address, RDMA_PS_TCP)) return false;
            if (!channel_.device().is_iwarp() && !open_at(address, RDMA_PS_UDP)) return false;
        }
        return true;
    }

private:
    bool open_at(const SocketAddress& address, rdma_port_space space) {
        Id id = channel_.create_id(space, this);
        if (loaded::rdma_bind_addr(id.get(), address.with_port(port_).get()) == 0 &&
            loaded::rdma_listen(id.get(), kBacklog) == 0) {
            port_ = BigEndian<std::uint16_t>::from_raw(loaded::rdma_get_src_port(id.get())).host();
            ids_.push_back(std::move(id));
            return true;
        }
        if (errno == EADDRINUSE || errno == EBUSY) return false;
        if (errno == EACCES) {
            throw Error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2,
                        "only root may listen on qualifier " + std::to_string(port_) +
                            ". Use 1024 or more.");
        }
        // A secondary address may have been removed since the IA opened.
        if (ids_.empty()) throw_errno("rdma_listen");
        return true;
    }

    void on_event(const rdma_cm_event& event) noexcept override {
        if (event.event != RDMA_CM_EVENT_CONNECT_REQUEST) return;
        Id id(event.id);
        if (id->ps == RDMA_PS_UDP && !parse_datagram(private_data_of(event))) return;
        std::unique_ptr<Request> request;
        try {
            request = std::make_unique<Request>(std::move(id), event);
        } catch (const std::bad_alloc&) {
            return;  // the peer is refused, and tries again
        }
        observer_.on_request(std::move(request));
    }

    Channel& channel_;
    adapter::ListenerObserver& observer_;
    std::uint16_t port_ = 0;
    std::vector<Id> ids_;
};

}  // namespace

Request::Request(Id id, const rdma_cm_event& event)
    : id_(handled_by(*this, std::move(id))),
      peer_(SocketAddress::from(::rdma_get_peer_addr(id_.get())).value_or(SocketAddress())),
      is_datagram_(id_->ps == RDMA_PS_UDP) {
    adapter::PrivateData data = private_data_of(event);
    if (is_datagram_) {
        const DatagramMessage message = *parse_datagram(data);
        datagram_queue_ = message.queue;
        data = message.data;
    } else {
        reads_ = {event.param.conn.responder_resources, event.param.conn.initiator_depth};
    }
    data_ = Message(data, data.size());
}

void Request::reject(adapter::PrivateData data) noexcept {
    if (!id_) return;
    const Message message =
        Message::reject(data, is_datagram_ ? kDatagramReplyBytes : kRejectBytes);
    loaded::rdma_reject(id_.get(), message.data(), message.size());
    id_.reset();
}

// Before an answer, any event means that the peer or the device is gone.
void Request::on_event(const rdma_cm_event& /*event*/) noexcept { id_.reset(); }

std::unique_ptr<adapter::Listener> listen(Channel& channel, std::uint16_t port,
                                          adapter::ListenerObserver& observer) {
    auto listener = std::make_unique<Listener>(channel, observer);
    for (int tries = port == 0 ? kTriesForFreePort : 1; tries != 0; --tries) {
        if (listener->open(port)) return listener;
    }
    throw Error(port == 0 ? DAT_CONN_QUAL_UNAVAILABLE : DAT_CONN_QUAL_IN_USE);
}

}  // namespace dapple::verbs::rdma_cm
