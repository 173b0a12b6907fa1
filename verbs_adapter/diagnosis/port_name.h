#pragma once

#include <optional>
#include <string>

#include "base/socket_address.h"

namespace dapple::verbs {

// A port as someone asks for it, which may not exist.
struct PortName {
    std::string device;
    unsigned port;
    std::optional<SocketAddress> address = {};  // which of the port's addresses the IA should have
    // Without this, only a port that has no IP address gets the socket connection manager.
    bool wants_sockets = false;
    // A dat.conf line that names an interface means rdma_cm at its address, so it must have one.
    bool is_by_interface = false;
};

}  // namespace dapple::verbs
