#pragma once

#include <functional>

#include "base/fd.h"
#include "base/reactor.h"

namespace dapple {

// Hands each connection to a listening socket to a handler, on the service thread. The new sockets
// do not block. While the process is out of descriptors, callers wait in the backlog.
class Acceptor : NonMovable {
public:
    Acceptor(Reactor& reactor, Fd listener, std::function<void(Fd)> handler);

private:
    void accept_one();

    Fd listener_;
    std::function<void(Fd)> handler_;
    Watch watch_;
    Timer pause_;
    bool reported_shortage_ = false;
};

}  // namespace dapple
