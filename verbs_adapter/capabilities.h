#pragma once

#include "adapter/adapter.h"
#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/device/device.h"

namespace dapple::verbs {

adapter::Capabilities capabilities_of(const Device& device, const ConnectionManager& manager);

}  // namespace dapple::verbs
