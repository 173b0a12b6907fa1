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

    // False if the port is taken. 0 picks a free one.
    bool open(std::uint16_t port) {
        std::uint16_t bound = port != 0 ? channel_.ports().port_for(port) : 0;
        int error = open_everywhere(bound);
        if (const auto alias = channel_.ports().alias_of(bound); alias && error == EACCES) {
            bound = *alias;
            error = open_everywhere(bound);
        }
        port_ = port != 0 ? port : bound;
        if (error == 0 || error == EADDRINUSE || error == EBUSY) return error == 0;
        throw std::system_error(error, std::generic_category(), "rdma_listen");
    }

private:
    // These return an errno, or 0. If `port` is 0, they fill it in.
    int open_everywhere(std::uint16_t& port) {
        ids_.clear();
        for (const SocketAddress& address : channel_.device().port().addresses) {
            int error = open_at(address, RDMA_PS_TCP, port);
            if (error == 0 && !channel_.device().is_iwarp())
                error = open_at(address, RDMA_PS_UDP, port);
            // A secondary address may have been removed since the IA opened.
            if (error != 0 && (ids_.empty() || error == EADDRINUSE || error == EBUSY)) return error;
        }
        return 0;
    }

    int open_at(const SocketAddress& address, rdma_port_space space, std::uint16_t& port) {
        Id id = channel_.create_id(space, this);
        if (loaded::rdma_bind_addr(id.get(), address.with_port(port).get()) != 0 ||
            loaded::rdma_listen(id.get(), kBacklog) != 0) {
            return errno;
        }
        port = BigEndian<std::uint16_t>::from_raw(loaded::rdma_get_src_port(id.get())).host();
        ids_.push_back(std::move(id));
        return 0;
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
    if (port == 0 && channel.ports().is_confined()) {
        return channel.ports().listen_on_any(
            [&](std::uint16_t chosen) { return listen(channel, chosen, observer); });
    }
    auto listener = std::make_unique<Listener>(channel, observer);
    for (int tries = port == 0 ? kTriesForFreePort : 1; tries != 0; --tries) {
        if (listener->open(port)) return listener;
    }
    throw Error(port == 0 ? DAT_CONN_QUAL_UNAVAILABLE : DAT_CONN_QUAL_IN_USE);
}

}  // namespace dapple::verbs::rdma_cm
