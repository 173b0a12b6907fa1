#pragma once

#include <memory>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/handshake/carrier.h"
#include "verbs_adapter/handshake/wiring.h"

namespace dapple::verbs::handshake {

// Connections that the two libraries arrange between themselves, with no help from the kernel. The
// RDMA port needs no IP address. `carrier` may refer to `wiring`.
std::unique_ptr<ConnectionManager> make_manager(std::unique_ptr<const Wiring> wiring,
                                                std::unique_ptr<Carrier> carrier);

}  // namespace dapple::verbs::handshake
