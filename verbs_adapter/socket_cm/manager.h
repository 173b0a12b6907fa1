#pragma once

#include <memory>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/device/device.h"

namespace dapple::verbs::socket_cm {

// Connections arranged over TCP, as OFA DAPL's libdaploscm makes them. The RDMA port needs no IP
// address, and the subnet administrator is never asked.
std::unique_ptr<ConnectionManager> make_manager(Device& device);

}  // namespace dapple::verbs::socket_cm
