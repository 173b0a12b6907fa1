#pragma once

#include <memory>

#include "soft_adapter/engine.h"

namespace dapple::soft::shm {

// Adds the transport that reaches this user's processes on this host, and opens no network port.
// docs/shared-memory.md describes it. It is left out if the limit on file size is too low for it.
void add_transport(Engine& engine);

// The IA dapple-shm.
std::unique_ptr<adapter::Adapter> open(Reactor& reactor);

}  // namespace dapple::soft::shm
