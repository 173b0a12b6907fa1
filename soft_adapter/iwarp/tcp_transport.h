#pragma once

#include <memory>

#include "adapter/network/presence.h"
#include "soft_adapter/engine.h"

// Standard iWARP over plain TCP sockets. docs/tcp.md describes it.
namespace dapple::soft::iwarp {

// An adapter with this transport's address and limits. It reaches every address, so any other
// transport must be added before it.
std::unique_ptr<adapter::Adapter> open(Reactor& reactor, const char* name,
                                       network::Families families,
                                       void (*add_quicker_transport)(Engine&) = nullptr);

}  // namespace dapple::soft::iwarp
