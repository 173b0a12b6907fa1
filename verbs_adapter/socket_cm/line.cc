#include "verbs_adapter/socket_cm/line.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <new>
#include <utility>

namespace dapple::verbs::socket_cm {

Line::Line(Reactor& reactor, Fd socket, Handler& handler)
    : socket_(std::move(socket)),
      handler_(&handler),
      watch_(reactor, socket_.get(), [this] { on_ready(); }) {}

Line::Line(Reactor& reactor, const SocketAddress& peer, Message greeting, Handler& handler)
    : Line(reactor, network::new_tcp_socket(peer.family()), handler) {
    greeting_ = std::move(greeting);
    // A socket that fails to connect counts as hung up, so the watch reports that too.
    if (::connect(socket_.get(), peer.get(), peer.size()) != 0 && errno != EINPROGRESS) {
        connect_error_ = errno;
    }
    watch_.set_interest(EPOLLOUT);
}

// All that a connection ever sends fits in the smallest socket buffer. OFA DAPL needs each message
// in one piece.
void Line::send(const Message& message) noexcept {
    if (greeting_) return;
    try {
        const std::vector<std::byte> bytes = encode(message, local());
        if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes)) {
            return;
        }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): handled below
    }
    ::shutdown(socket_.get(), SHUT_RDWR);
}

void Line::on_ready() {
    // epoll puts a socket that it has reported behind the others that are ready.
    if (std::exchange(gives_way_, false)) return;
    greeting_ ? greet() : receive();
}

void Line::greet() noexcept {
    socklen_t size = sizeof connect_error_;
    if (connect_error_ == 0) {
        ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &connect_error_, &size);
    }
    if (connect_error_ != 0) return handler_->on_hangup(connect_error_);
    // The watch may have seen the socket before connect(), when it also counted as hung up.
    if (peer().family() == AF_UNSPEC) return;
    watch_.set_interest(EPOLLIN);
    send(*std::exchange(greeting_, std::nullopt));
}

// One message a turn, since its handler may destroy this.
void Line::receive() {
    Parser::Progress progress = Parser::Progress::partial;
    while (progress == Parser::Progress::partial) {
        const std::span<std::byte> room = parser_.room();
        const ssize_t count = ::recv(socket_.get(), room.data(), room.size(), 0);
        if (count < 0 && errno == EAGAIN) return;
        if (count <= 0) return handler_->on_hangup(count == 0 ? 0 : errno);
        progress = parser_.advance(count);
    }
    if (progress == Parser::Progress::malformed) {
        return handler_->on_hangup(parser_.is_too_old() ? EPROTONOSUPPORT : EPROTO);
    }
    handler_->on_message(parser_.take());
}

}  // namespace dapple::verbs::socket_cm
