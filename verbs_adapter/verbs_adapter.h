#pragma once

#include <memory>

#include "adapter/adapter.h"
#include "verbs_adapter/device/ports.h"

// The adapter for RDMA devices, over libibverbs and librdmacm. docs/verbs.md describes it.
namespace dapple::verbs {

// Every failure comes with advice.
std::unique_ptr<adapter::Adapter> open(const PortName& name, Reactor& reactor,
                                       adapter::AdapterObserver& observer);

}  // namespace dapple::verbs
