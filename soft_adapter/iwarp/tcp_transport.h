#pragma once

#include <memory>

#include "soft_adapter/engine.h"

// Standard iWARP over plain TCP sockets. docs/tcp.md describes it.
namespace dapple::soft::iwarp {

// An engine with this transport's address and limits, and no transport yet.
std::unique_ptr<Engine> create_engine(Reactor& reactor, const char* name);

// It reaches every address, so it goes last.
void add_transport(Engine& engine);

}  // namespace dapple::soft::iwarp
