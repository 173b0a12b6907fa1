#include "verbs_adapter/rdma_cm/transitions.h"

#include <atomic>
#include <optional>
#include <utility>

#include "base/byte_order.h"
#include "base/log.h"
#include "base/settings.h"
#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/device/datagram_key.h"

namespace dapple::verbs::rdma_cm {
namespace {

bool must_lend() noexcept {
    return !loaded::rdma_init_qp_attr.is_found() || !loaded::rdma_establish.is_found();
}

// With the attributes that the kernel gives for `state`, but for the site's own.
void advance(const SiteSettings& site, rdma_cm_id& id, ibv_qp& queue_pair, ibv_qp_state state,
             std::optional<ReadLimits> reads = std::nullopt) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    checked(loaded::rdma_init_qp_attr(&id, &attributes, &mask), "rdma_init_qp_attr");
    attributes.timeout = site.ack_timer.value_or(attributes.timeout);
    attributes.retry_cnt = site.ack_retries;
    attributes.min_rnr_timer = site.not_ready_timer;
    attributes.rnr_retry = site.not_ready_retries;
    if (reads) {
        attributes.max_dest_rd_atomic = reads->in;
        attributes.max_rd_atomic = reads->out;
    }
    if (queue_pair.qp_type == IBV_QPT_UD) {
        attributes.qkey = kDatagramKey;
        mask |= IBV_QP_QKEY;
    }
    if (mask != 0) modify(queue_pair, attributes, mask);
}

// Like the kernel, this prefers full membership of the partition. RoCE has only one.
std::uint16_t partition_of(const Device& device, const rdma_cm_id& id) {
    constexpr std::uint16_t kFullMember = 0x8000;
    if (device.query_port().link_layer == IBV_LINK_LAYER_ETHERNET) return 0;
    const auto pkey = BigEndian<std::uint16_t>::from_raw(id.route.addr.addr.ibaddr.pkey).host();
    if (const auto index = device.pkey_index(pkey | kFullMember)) return *index;
    if (const auto index = device.pkey_index(pkey & ~kFullMember)) return *index;
    throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
}

// On InfiniBand and RoCE, librdmacm repeats this step with the rights that were agreed.
void initialize_unaided(const Device& device, const rdma_cm_id& id, ibv_qp& queue_pair) {
    ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                           .qkey = kDatagramKey,
                           .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                           .port_num = device.port().number};
    int mask = IBV_QP_STATE | IBV_QP_PORT |
               (queue_pair.qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    if (!device.is_iwarp()) {
        attributes.pkey_index = partition_of(device, id);
        mask |= IBV_QP_PKEY_INDEX;
    }
    modify(queue_pair, attributes, mask);
}

// librdmacm leaves it at 655 ms. This fails if the connection has, which is reported elsewhere.
void set_not_ready_timer(const Device& device, ibv_qp& queue_pair) noexcept {
    if (device.is_iwarp()) return;
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS, .min_rnr_timer = device.site().not_ready_timer};
    loaded::ibv_modify_qp(&queue_pair, &attributes, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER);
}

}  // namespace

// A queue pair's ACK timer cannot change once it is ready to send.
void warn_of_ignored_settings(const SiteSettings& site) {
    static std::atomic_flag warned;
    // Relaxed: it guards nothing but the message.
    if (!must_lend() || !site.ack_timer || warned.test_and_set(std::memory_order_relaxed)) return;
    log_caution("warning: %s has no effect with this librdmacm. It needs rdma-core 23 or later.",
                settings::kAckTimer.name);
}

void initialize(const Device& device, rdma_cm_id& id, ibv_qp& queue_pair) {
    if (must_lend()) return initialize_unaided(device, id, queue_pair);
    advance(device.site(), id, queue_pair, IBV_QPS_INIT);
}

// With a queue pair, librdmacm takes the third step as it reads the reply, and reports
// RDMA_CM_EVENT_ESTABLISHED in its place.
bool send_request(rdma_cm_id& id, ibv_qp& queue_pair, rdma_conn_param parameters) noexcept {
    if (loaded::rdma_connect(&id, &parameters) != 0) return false;
    if (must_lend()) id.qp = &queue_pair;  // in time, since events are read under the control lock
    return true;
}

// Were it left there, rdma_disconnect() would flush it out of turn.
void take_back(const Device& device, const rdma_cm_event& reply) noexcept {
    ibv_qp* lent = std::exchange(reply.id->qp, nullptr);
    if (lent != nullptr && reply.event == RDMA_CM_EVENT_ESTABLISHED) {
        set_not_ready_timer(device, *lent);
    }
}

// The first state comes again, now with the rights that were agreed.
bool confirm(const Device& device, rdma_cm_id& id, ibv_qp& queue_pair) noexcept {
    try {
        for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
            advance(device.site(), id, queue_pair, state);
        }
    } catch (const std::exception&) {
        return false;
    }
    return loaded::rdma_establish(&id) == 0;
}

bool send_reply(const Device& device, rdma_cm_id& id, ibv_qp& queue_pair,
                rdma_conn_param parameters) noexcept {
    if (must_lend()) {
        id.qp = &queue_pair;
        const bool is_sent = loaded::rdma_accept(&id, &parameters) == 0;
        id.qp = nullptr;
        if (is_sent) set_not_ready_timer(device, queue_pair);
        return is_sent;
    }
    try {
        const ReadLimits reads{parameters.responder_resources, parameters.initiator_depth};
        advance(device.site(), id, queue_pair, IBV_QPS_RTR, reads);
        advance(device.site(), id, queue_pair, IBV_QPS_RTS, reads);
    } catch (const std::exception&) {
        return false;
    }
    return loaded::rdma_accept(&id, &parameters) == 0;
}

}  // namespace dapple::verbs::rdma_cm
