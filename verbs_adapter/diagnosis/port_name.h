#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "adapter/network/presence.h"
#include "base/socket_address.h"

namespace dapple::verbs {

// Connection managers. A port with no IP address falls back from the first to the second, one that
// is not InfiniBand from the third to the second, and iWARP has only the first.
enum class ManagerKind : std::uint8_t { rdma_cm, sockets, ud };

// A port as someone asks for it, which may not exist.
struct PortName {
    std::string device;
    unsigned port;
    std::optional<SocketAddress> address = {};   // which of the port's addresses the IA should have
    ManagerKind manager = ManagerKind::rdma_cm;  // the one that it gets if it can
    // A dat.conf line that names an interface means rdma_cm at its address, so it must have one.
    bool is_by_interface = false;
    network::Families families = network::Families::ipv4_or_ipv6;  // for sockets
};

}  // namespace dapple::verbs
