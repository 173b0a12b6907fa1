#pragma once

#include <rdma/rdma_cma.h>

#include <optional>

#include "verbs_adapter/device/device.h"

// A path from the fabric cache, in place of the kernel's query to the subnet administrator.
namespace dapple::verbs::rdma_cm {

// For an Id whose address is resolved. If this gives the path's ends, ROUTE_RESOLVED will follow.
std::optional<PathEnds> set_cached_route(rdma_cm_id& id, Device& device);

// Whether a wrong path could be why this came in place of the peer's answer.
bool may_blame_route(const rdma_cm_event& event) noexcept;

}  // namespace dapple::verbs::rdma_cm
