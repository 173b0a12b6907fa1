#include "base/acceptor.h"

#include <sys/socket.h>

#include "base/log.h"

namespace dapple {

Acceptor::Acceptor(Reactor& reactor, Fd listener, std::function<void(Fd)> handler)
    : reactor_(reactor),
      listener_(std::move(listener)),
      handler_(std::move(handler)),
      pause_(reactor, [this] { watch(); }) {
    watch();
}

void Acceptor::watch() {
    watch_.emplace(reactor_, listener_.get(), [this] { accept_one(); });
}

void Acceptor::accept_one() {
    Fd socket =
        Fd::uninherited(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
        handler_(std::move(socket));
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
        if (!std::exchange(reported_shortage_, true)) {
            log_problem("cannot accept a connection; raise the limit on open files (ulimit -n)");
        }
        // The listener stays readable, so watching it now would spin.
        watch_.reset();
        pause_.start(std::chrono::milliseconds(50));
    }
}

}  // namespace dapple
