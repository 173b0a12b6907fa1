#pragma once

#include <memory>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/device/device.h"

namespace dapple::verbs::rdma_cm {

// Connections through the kernel's connection manager, as OFA DAPL's libdaplofa makes them.
std::unique_ptr<ConnectionManager> make_manager(Device& device);

}  // namespace dapple::verbs::rdma_cm
