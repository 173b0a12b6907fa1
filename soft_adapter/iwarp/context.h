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
    std::size_t bytes_copied = 0;  // through sockets, since the last poll
};

}  // namespace dapple::soft::iwarp
