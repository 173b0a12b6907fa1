#include "tool/bench/control.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "adapter/network/tcp_sockets.h"
#include "base/log.h"
#include "base/quoting.h"

namespace dapple::bench {
namespace {

// The side that leaves has said why.
struct PeerLeft : std::runtime_error {
    PeerLeft() : std::runtime_error("the other side ended early") {}
};

void set_option(const Fd& socket, int level, int option, int value) {
    checked(::setsockopt(socket.get(), level, option, &value, sizeof value), "setsockopt");
}

// A socket for the first of the host's addresses on which `attempt` succeeds.
Fd open_socket(const std::string& action, const std::string& host, std::uint16_t port,
               bool (*attempt)(const Fd&, const addrinfo&)) {
    const std::string service =
        std::to_string(port != 0 ? network::PortPlan::from_setting().port_for(port) : 0);
    const std::string what = action + ' ' + quoted_text(host) + ", port " + service;
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int error = ::getaddrinfo(host.c_str(), service.c_str(), &hints, &found)) {
        throw std::runtime_error(what + ": " + ::gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
        Fd socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (socket && attempt(socket, *address)) return socket;
    }
    throw_errno(what.c_str());
}

bool comes(const Fd& socket, short event, std::chrono::milliseconds patience) {
    pollfd watch{socket.get(), event};
    return ::poll(&watch, 1, patience.count()) > 0;
}

Control over_tcp(Fd socket) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    return Control(std::move(socket));
}

bool try_connect(const Fd& socket, const addrinfo& address) {
    // A firewall that drops the call would otherwise hold it up for minutes.
    constexpr unsigned kPatienceMilliseconds = 10'000;
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, kPatienceMilliseconds);
    if (::connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0) return false;
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    return true;
}

bool try_listen(const Fd& socket, const addrinfo& address) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return ::bind(socket.get(), address.ai_addr, address.ai_addrlen) == 0 &&
           ::listen(socket.get(), 1) == 0;
}

// IPv6's takes IPv4 callers too.
const char* wildcard() {
    return Fd(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)) ? "::" : "0.0.0.0";
}

}  // namespace

Control Control::connect(const std::string& host, std::uint16_t port) {
    return over_tcp(open_socket("connecting to", host, port, try_connect));
}

std::pair<Control, Control> Control::pair() {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    return {Control(Fd(ends[0])), Control(Fd(ends[1]))};
}

void Control::hang_up() const noexcept { ::shutdown(socket_.get(), SHUT_RDWR); }

void Control::send_bytes(const void* data, std::size_t size) const {
    if (::send(socket_.get(), data, size, MSG_NOSIGNAL) != static_cast<ssize_t>(size)) {
        throw PeerLeft();
    }
}

void Control::receive_bytes(void* data, std::size_t size) const {
    if (::recv(socket_.get(), data, size, MSG_WAITALL) != static_cast<ssize_t>(size)) {
        throw PeerLeft();
    }
}

bool Control::has_more() const {
    char next = 0;
    return ::recv(socket_.get(), &next, 1, MSG_PEEK) == 1;
}

bool Control::has_input(std::chrono::milliseconds patience) const {
    return comes(socket_, POLLIN, patience);
}

bool Control::has_left() const { return comes(socket_, POLLRDHUP, {}); }

void Control::check_peer() const {
    if (has_left()) throw PeerLeft();
}

Listener::Listener(const std::string& address, std::uint16_t port)
    : socket_(
          open_socket("listening on", address.empty() ? wildcard() : address, port, try_listen)) {}

std::uint16_t Listener::port() const { return network::local_address(socket_).port(); }

bool Listener::has_caller(std::chrono::milliseconds patience) const {
    return comes(socket_, POLLIN, patience);
}

Control Listener::accept() const {
    return over_tcp(
        Fd(checked(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept")));
}

LocalPeer::LocalPeer(const std::function<void(const Control&)>& body) {
    auto [own, other] = Control::pair();
    control_ = std::move(own);
    pid_ = checked(::fork(), "fork");
    if (pid_ != 0) return;

    control_ = std::move(other);
    try {
        body(control_);
        ::_exit(EXIT_SUCCESS);
    } catch (const PeerLeft&) {
        ::_exit(EXIT_FAILURE);
    } catch (const std::exception& error) {
        log_problem("the second process failed: %s", error.what());
        ::_exit(EXIT_FAILURE);
    }
}

LocalPeer::~LocalPeer() {
    control_ = Control(Fd());
    ::waitpid(pid_, nullptr, 0);
}

}  // namespace dapple::bench
