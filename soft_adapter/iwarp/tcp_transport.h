#pragma once

#include <memory>

#include "soft_adapter/soft_adapter.h"

// Standard iWARP over plain TCP sockets. docs/tcp.md describes it.
namespace dapple::soft::iwarp {

// An adapter with this transport's address and limits, and no transport yet.
std::unique_ptr<Adapter> create_adapter(Reactor& reactor, const char* name);

// It reaches every address, so it goes last.
void add_transport(Engine& engine);

}  // namespace dapple::soft::iwarp
