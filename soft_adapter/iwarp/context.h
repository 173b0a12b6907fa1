#pragma once

#include "soft_adapter/engine.h"
#include "soft_adapter/iwarp/sockets/closer.h"
#include "soft_adapter/iwarp/sockets/socket_set.h"
#include "soft_adapter/iwarp/terms.h"

namespace dapple::soft::iwarp {

// What all the streams of one IA share.
struct Context {
    Engine& engine;
    const Options options;
    const bool shares_polls;  // another transport is quicker, and idle sockets must not slow it
    SocketSet sockets;
    SocketSet answers;  // of streams that hold posts. The service thread always watches these.
    Closer closer;
};

}  // namespace dapple::soft::iwarp
