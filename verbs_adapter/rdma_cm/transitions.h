#pragma once

#include "verbs_adapter/device/device.h"
#include "verbs_adapter/rdma_core/librdmacm.h"

// Takes a queue pair through its states, in step with rdma_cm's messages.
//
// The queue pair belongs to the IA's own context, so librdmacm is given only its number, and the
// state changes that it would make are made here. Before release 23 it does not export the calls
// for that. It is then lent the queue pair for as long as it takes to make them itself.
namespace dapple::verbs::rdma_cm {

// Says once in a process which of them the loaded librdmacm cannot honour.
void warn_of_ignored_settings(const SiteSettings& site);

// From the reset state to the one that takes receives. `id` is bound to the port.
void initialize(const Device& device, rdma_cm_id& id, ibv_qp& queue_pair);

// The active side. A request that fails sets errno. After one that does not, the queue pair must
// live until the next event has gone to take_back(), or until no more can be read for `id`.
bool send_request(rdma_cm_id& id, ibv_qp& queue_pair, rdma_conn_param parameters) noexcept;
void take_back(const Device& device, const rdma_cm_event& reply) noexcept;
// InfiniBand's third step, after RDMA_CM_EVENT_CONNECT_RESPONSE.
bool confirm(const Device& device, rdma_cm_id& id, ibv_qp& queue_pair) noexcept;

// The passive side: makes the queue pair ready to send, and accepts.
bool send_reply(const Device& device, rdma_cm_id& id, ibv_qp& queue_pair,
                rdma_conn_param parameters) noexcept;

}  // namespace dapple::verbs::rdma_cm
