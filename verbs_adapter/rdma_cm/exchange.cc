#include "verbs_adapter/rdma_cm/exchange.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/byte_order.h"
#include "verbs_adapter/device/datagram_key.h"
#include "verbs_adapter/rdma_cm/dialer.h"
#include "verbs_adapter/rdma_cm/messages.h"
#include "verbs_adapter/rdma_cm/transitions.h"

namespace dapple::verbs::rdma_cm {
namespace {

// On RoCE an address appears once for each version, and like rdma_cm we prefer the later.
std::uint8_t source_index(const Device& device, const ibv_port_attr& port, const ibv_gid& gid) {
    std::optional<std::uint8_t> best;
    for (int index = 0; index < port.gid_tbl_len; ++index) {
        const auto entry = device.gid_at(index);
        if (!entry || std::memcmp(&*entry, &gid, sizeof gid) != 0) continue;
        best = index;
        if (port.link_layer != IBV_LINK_LAYER_ETHERNET || device.is_roce_v2(index)) break;
    }
    if (!best) throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
    return *best;
}

ibv_ah_attr path_of(const rdma_cm_id& id, const Device& device) {
    if (id.route.num_paths == 0) throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
    const ibv_sa_path_rec& record = *id.route.path_rec;
    const ibv_port_attr port = device.query_port();
    return {
        .grh = {.dgid = record.dgid,
                .flow_label = BigEndian<std::uint32_t>::from_raw(record.flow_label).host(),
                .sgid_index = source_index(device, port, record.sgid),
                .hop_limit = std::max<std::uint8_t>(record.hop_limit, 1),
                .traffic_class = record.traffic_class},
        .dlid = BigEndian<std::uint16_t>::from_raw(record.dlid).host(),
        .sl = record.sl,
        .static_rate = record.rate,
        .is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET || record.hop_limit > 1,
        .port_num = device.port().number,
    };
}

rdma_conn_param parameters_for(const Message& message, std::uint32_t queue) noexcept {
    return {.private_data = message.data(), .private_data_len = message.size(), .qp_num = queue};
}

class Question final : public Dialer {
public:
    Question(Channel& channel, DatagramTerminal& terminal, const SocketAddress& peer,
             adapter::PrivateData data, Deadline deadline)
        : Dialer(channel, RDMA_PS_UDP, peer),
          terminal_(terminal),
          message_(Message::datagram(terminal.queue_number(), data, kDatagramRequestBytes)),
          timeout_(channel.device().reactor(),
                   [this] { give_up(DAT_CONNECTION_EVENT_TIMED_OUT); }) {
        dial();
        if (deadline != kNever) timeout_.start(deadline - Clock::now());
    }

private:
    void on_route() override {
        rdma_conn_param parameters = parameters_for(message_, terminal_.queue_number());
        checked(loaded::rdma_connect(id_.get(), &parameters), "rdma_connect");
    }

    void on_reply(const rdma_cm_event& event) noexcept override {
        const adapter::PrivateData reply = private_data_of(event);
        if (event.event == RDMA_CM_EVENT_ESTABLISHED) {
            const auto message = parse_datagram(reply);
            if (!message) {
                return fail(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, adapter::Cause::other_protocol);
            }
            return terminal_.on_found(
                *this, {event.param.ud.ah_attr, message->queue, kDatagramKey, peer_, false},
                message->data);
        }
        // A positive status is the peer's own word, and a negative one a local errno.
        if (event.event != RDMA_CM_EVENT_UNREACHABLE || event.status < 0) {
            return fail(DAT_CONNECTION_EVENT_UNREACHABLE, adapter::Cause::unanswered);
        }
        if (const auto data = parse_reject(reply)) {
            return terminal_.on_refused(*this, DAT_CONNECTION_EVENT_PEER_REJECTED, *data);
        }
        redial();
    }

    void give_up(DAT_EVENT_NUMBER event) noexcept override {
        terminal_.on_refused(*this, event, {});
    }

    DatagramTerminal& terminal_;
    const Message message_;
    Timer timeout_;
};

// A lookup tells only the asking side the path, so this side resolves the way back before it
// replies.
class Answer final : public Dialer {
public:
    Answer(Channel& channel, DatagramTerminal& terminal, Request& request,
           adapter::PrivateData data)
        : Dialer(channel, RDMA_PS_UDP, request.peer()),
          terminal_(terminal),
          message_(Message::datagram(terminal.queue_number(), data, kDatagramReplyBytes)),
          peer_data_(request.private_data(), kDatagramRequestBytes),
          peer_queue_(request.datagram_queue()) {
        diagnosis_.cause = adapter::Cause::unknown;
        dial();
        request_id_ = request.take_id(*this);
    }

private:
    void on_route() override {
        const ibv_ah_attr path = path_of(*id_, channel_.device());
        rdma_conn_param parameters = parameters_for(message_, terminal_.queue_number());
        if (!request_id_ || loaded::rdma_accept(request_id_.get(), &parameters) != 0) {
            return give_up(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
        }
        terminal_.on_found(*this, {path, peer_queue_, kDatagramKey, peer_, true},
                           peer_data_.bytes());
    }

    void on_reply(const rdma_cm_event& /*event*/) noexcept override {
        give_up(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    }

    void give_up(DAT_EVENT_NUMBER event) noexcept override {
        terminal_.on_refused(*this, event, {});
    }

    DatagramTerminal& terminal_;
    const Message message_;
    const Message peer_data_;
    const std::uint32_t peer_queue_;
    Id request_id_;
};

}  // namespace

// The partition is that of the IA's address, which only a bound Id can tell.
void activate(Channel& channel, ibv_qp& datagram_queue_pair) {
    const Id id = channel.create_id(RDMA_PS_UDP, nullptr);  // gone before any event is read
    SocketAddress address = channel.device().port().addresses.front();
    checked(loaded::rdma_bind_addr(id.get(), address.get()), "rdma_bind_addr");

    initialize(channel.device(), *id, datagram_queue_pair);
    modify(datagram_queue_pair, {.qp_state = IBV_QPS_RTR}, IBV_QP_STATE);
    modify(datagram_queue_pair, {.qp_state = IBV_QPS_RTS}, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

std::unique_ptr<Connection> ask(Channel& channel, DatagramTerminal& terminal,
                                const SocketAddress& peer, adapter::PrivateData data,
                                Deadline deadline) {
    return std::make_unique<Question>(channel, terminal, peer, data, deadline);
}

std::unique_ptr<Connection> answer(Channel& channel, DatagramTerminal& terminal, Request& request,
                                   adapter::PrivateData data) {
    return std::make_unique<Answer>(channel, terminal, request, data);
}

}  // namespace dapple::verbs::rdma_cm
