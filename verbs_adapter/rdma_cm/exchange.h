#pragma once

#include <memory>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/rdma_cm/channel.h"
#include "verbs_adapter/rdma_cm/listener.h"

// The exchange of datagram addresses, as a service lookup in rdma_cm's UDP port space.
namespace dapple::verbs::rdma_cm {

void activate(Channel& channel, ibv_qp& datagram_queue_pair);

std::unique_ptr<Connection> ask(Channel& channel, DatagramTerminal& terminal,
                                const SocketAddress& peer, adapter::PrivateData data,
                                Deadline deadline);

std::unique_ptr<Connection> answer(Channel& channel, DatagramTerminal& terminal, Request& request,
                                   adapter::PrivateData data);

}  // namespace dapple::verbs::rdma_cm
