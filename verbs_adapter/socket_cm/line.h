#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "adapter/network/tcp_sockets.h"
#include "base/fd.h"
#include "base/reactor.h"
#include "verbs_adapter/socket_cm/messages.h"

namespace dapple::verbs::socket_cm {

// A qualifier's TCP port lies this far above it, and wraps around.
inline constexpr std::uint16_t kPortOffset = 1000;

// How long a peer may take over a step that its library makes without its program.
inline constexpr std::chrono::seconds kLongestSilence{60};

// A TCP connection that carries messages.
class Line : NonMovable {
public:
    // Either call may destroy the line.
    class Handler {
    public:
        virtual void on_message(const Message& message) noexcept = 0;
        // Must destroy it. `error` is an errno, or 0 if the peer closed.
        virtual void on_hangup(int error) noexcept = 0;

    protected:
        ~Handler() = default;
    };

    // Takes over a socket that is connected.
    Line(Reactor& reactor, Fd socket, Handler& handler);
    // Connects, and sends `greeting` once it can. Calls no handler before it returns.
    Line(Reactor& reactor, const SocketAddress& peer, Message greeting, Handler& handler);

    void hand_to(Handler& handler) noexcept { handler_ = &handler; }

    // The next message is read only after other lines have had a turn for what came before it.
    void give_way() noexcept { gives_way_ = true; }

    // A failure shows as a hangup.
    void send(const Message& message) noexcept;

    SocketAddress local() const noexcept { return network::local_address(socket_); }
    SocketAddress peer() const noexcept { return network::remote_address(socket_); }

private:
    void on_ready();
    void greet() noexcept;
    void receive();

    Fd socket_;
    Handler* handler_;
    std::optional<Message> greeting_;  // until the socket has connected
    int connect_error_ = 0;
    bool gives_way_ = false;
    Parser parser_;
    Watch watch_;
};

}  // namespace dapple::verbs::socket_cm
