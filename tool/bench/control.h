#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "base/fd.h"
#include "base/non_movable.h"

namespace dapple::bench {

// The stream socket over which the two sides agree on the work. Nothing on it is timed. Its TCP
// port is folded into DAPPLE_TCP_PORTS, as a qualifier is.
class Control {
public:
    explicit Control(Fd socket) : socket_(std::move(socket)) {}

    static Control connect(const std::string& host, std::uint16_t port);
    // Two that are connected to each other.
    static std::pair<Control, Control> pair();

    template <typename Message>
    void send(const Message& message) const {
        static_assert(std::is_trivially_copyable_v<Message>);
        send_bytes(&message, sizeof message);
    }

    template <typename Message>
    Message receive() const {
        Message message;
        receive_bytes(&message, sizeof message);
        return message;
    }

    // Returns once the other side has called it too.
    void meet() const {
        send(char{});
        receive<char>();
    }

    // Waits for the next message. False if the other side has left instead.
    bool has_more() const;
    // Whether a message comes, or the other side leaves, within that time.
    bool has_input(std::chrono::milliseconds patience) const;
    // Neither of these two waits. The second throws if the other side has left.
    bool has_left() const;
    void check_peer() const;
    // The other side sees this one leave.
    void hang_up() const noexcept;

    void send_bytes(const void* data, std::size_t size) const;
    void receive_bytes(void* data, std::size_t size) const;
    const Fd& socket() const noexcept { return socket_; }

private:
    Fd socket_;
};

class Listener {
public:
    // An empty address means all. Port 0 picks a free one.
    Listener(const std::string& address, std::uint16_t port);

    std::uint16_t port() const;
    bool has_caller(std::chrono::milliseconds patience) const;
    Control accept() const;

private:
    Fd socket_;
};

// A child process that runs `body`. Start it before any thread and any DAT call.
class LocalPeer : NonMovable {
public:
    explicit LocalPeer(const std::function<void(const Control&)>& body);
    // Hangs up, and waits for the child.
    ~LocalPeer();

    const Control& control() const noexcept { return control_; }
    pid_t pid() const noexcept { return pid_; }

private:
    Control control_{Fd()};
    pid_t pid_;
};

}  // namespace dapple::bench
