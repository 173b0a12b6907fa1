#pragma once

#include <memory>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/rdma_cm/channel.h"
#include "verbs_adapter/rdma_cm/listener.h"

// The two ends of a reliable connection.
namespace dapple::verbs::rdma_cm {

std::unique_ptr<Connection> connect(Channel& channel, Terminal& terminal, const SocketAddress& peer,
                                    adapter::PrivateData data, ReadLimits reads);

std::unique_ptr<Connection> accept(Channel& channel, Terminal& terminal, Request& request,
                                   adapter::PrivateData data);

}  // namespace dapple::verbs::rdma_cm
