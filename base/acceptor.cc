#include "base/acceptor.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/log.h"

namespace dapple {

Acceptor::Acceptor(Reactor& reactor, Fd listener, std::function<void(Fd)> handler)
    : listener_(std::move(listener)),
      handler_(std::move(handler)),
      watch_(reactor, listener_.get(), [this] { accept_one(); }),
      pause_(reactor, [this] { watch_.set_interest(EPOLLIN); }) {}

void Acceptor::accept_one() {
    Fd socket =
        Fd::uninherited(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
        handler_(std::move(socket));
    } else if (is_shortage(errno)) {
        if (!std::exchange(reported_shortage_, true)) {
            log_problem("cannot accept a connection; raise the limit on open files (ulimit -n)");
        }
        // The listener stays readable, so watching it now would spin.
        watch_.set_interest(0);
        pause_.start(std::chrono::milliseconds(50));
    }
}

}  // namespace dapple
