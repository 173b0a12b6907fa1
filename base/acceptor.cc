#include "base/acceptor.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/log.h"

namespace dapple {
namespace {

void report_shortage(int error) noexcept {
    if (error == EMFILE) return report_descriptor_shortage("cannot accept a connection");
    log_problem("cannot accept a connection: this host is out of %s",
                error == ENFILE ? "open files; raise fs.file-max" : "memory");
}

}  // namespace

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
        if (!std::exchange(reported_shortage_, true)) report_shortage(errno);
        // The listener stays readable, so watching it now would spin.
        watch_.set_interest(0);
        pause_.start(std::chrono::milliseconds(50));
    }
}

}  // namespace dapple
