#pragma once

#include <cstdint>
#include <vector>

#include "adapter/network/port_plan.h"
#include "adapter/network/presence.h"
#include "base/fd.h"

namespace dapple::network {

// It does not block, and does not keep its port from a later listener.
Fd new_tcp_socket(sa_family_t family);

// The listening sockets for one port, which goes where `plan` puts it, or else to its alias. A port
// that is taken gets DAT_CONN_QUAL_IN_USE, with advice that names it.
std::vector<Fd> listen_on_tcp(const Presence& presence, const PortPlan& plan, std::uint16_t port);

SocketAddress local_address(const Fd& socket) noexcept;
// Its family is AF_UNSPEC unless the socket is connected.
SocketAddress remote_address(const Fd& socket) noexcept;

}  // namespace dapple::network
