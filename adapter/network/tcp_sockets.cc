#include "adapter/network/tcp_sockets.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <climits>

#include "base/settings.h"

namespace dapple::network {
namespace {

void turn_on(const Fd& socket, int level, int option) noexcept {
    const int on = 1;
    ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

Fd try_for_socket(sa_family_t family) noexcept {
    Fd socket = Fd::uninherited(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket) return socket;
    // Callers need it too: programs listen on fixed ports in the range that callers draw from.
    turn_on(socket, SOL_SOCKET, SO_REUSEADDR);
    turn_on(socket, IPPROTO_TCP, TCP_NODELAY);  // accepted sockets inherit it
    return socket;
}

// The sockets of one port. Each call returns an errno, or 0.
class PortSockets {
public:
    explicit PortSockets(std::uint16_t port) noexcept : port_(port) {}

    // Another service may have the port at one address, and so at the wildcard.
    int cover(const Presence& presence) {
        for (const sa_family_t family : {AF_INET, AF_INET6}) {
            if (presence.is_everywhere && add(SocketAddress::wildcard(family)) == 0) continue;
            for (const SocketAddress& address : presence.required) {
                if (const int error = address.family() == family ? add(address) : 0) return error;
            }
            for (const SocketAddress& address : presence.optional) {
                if (address.family() == family) add(address);
            }
        }
        return 0;
    }

    std::vector<Fd> take() noexcept { return std::move(sockets_); }

private:
    int add(const SocketAddress& host) {
        const SocketAddress address = host.with_port(port_);
        Fd socket = try_for_socket(address.family());
        if (socket && address.family() == AF_INET6) turn_on(socket, IPPROTO_IPV6, IPV6_V6ONLY);
        if (!socket || ::bind(socket.get(), address.get(), address.size()) != 0 ||
            ::listen(socket.get(), INT_MAX) != 0) {
            throw_if_shortage("listen");
            return errno;
        }
        sockets_.push_back(std::move(socket));
        return 0;
    }

    std::uint16_t port_;
    std::vector<Fd> sockets_;
};

[[noreturn]] void refuse_port(std::uint16_t number, int error, const PortPlan& plan) {
    const std::string port = "TCP port " + std::to_string(number);
    const std::string setting = settings::kTcpPorts.name;
    if (error == EADDRINUSE) {
        throw Error(DAT_CONN_QUAL_IN_USE, DAT_NO_SUBTYPE,
                    port + " is in use; choose another connection qualifier" +
                        (plan.is_confined() ? ", or widen " + setting : ""));
    }
    if (error == EACCES) {
        throw Error(DAT_CONN_QUAL_UNAVAILABLE, DAT_NO_SUBTYPE,
                    port + " is closed to this user; set " + setting + " to ports that are not");
    }
    throw std::system_error(error, std::generic_category(), "listening on " + port);
}

SocketAddress address_by(decltype(&::getsockname) query, const Fd& socket) noexcept {
    SocketAddress address;
    socklen_t size = sizeof(sockaddr_in6);
    query(socket.get(), address.get(), &size);
    return address;
}

}  // namespace

Fd new_tcp_socket(sa_family_t family) {
    Fd socket = try_for_socket(family);
    if (!socket) throw_errno("socket");
    return socket;
}

std::vector<Fd> listen_on_tcp(const Presence& presence, const PortPlan& plan, std::uint16_t port) {
    for (port = plan.port_for(port);;) {
        PortSockets sockets(port);
        const int error = port != 0 ? sockets.cover(presence) : EACCES;  // 0 would pick any
        if (error == 0) return sockets.take();
        const auto alias = plan.alias_of(port);
        if (error != EACCES || !alias) refuse_port(port, error, plan);
        port = *alias;
    }
}

SocketAddress local_address(const Fd& socket) noexcept { return address_by(::getsockname, socket); }
SocketAddress remote_address(const Fd& socket) noexcept {
    return address_by(::getpeername, socket);
}

}  // namespace dapple::network
