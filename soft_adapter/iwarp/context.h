#pragma once

#include "soft_adapter/engine.h"
#include "soft_adapter/iwarp/closer.h"
#include "soft_adapter/iwarp/poller.h"
#include "soft_adapter/iwarp/terms.h"

namespace dapple::soft::iwarp {

// What all the streams of one IA share.
struct Context {
    Engine& engine;
    const Options options;
    Poller poller;
    Closer closer;
};

}  // namespace dapple::soft::iwarp
