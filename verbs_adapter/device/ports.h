#pragma once

#include <string>
#include <vector>

#include "base/socket_address.h"
#include "verbs_adapter/verbs_adapter.h"

namespace dapple::verbs {

struct Port {
    std::string device;
    std::uint8_t number;
    std::vector<SocketAddress> addresses;  // never empty; the first is the IA's
    bool uses_sockets = false;             // for connecting, in place of rdma_cm

    // `peer`, or the IA's own address in place of loopback or the wildcard.
    SocketAddress resolve(const SocketAddress& peer) const noexcept;
};

// Throws an Error with advice unless the port is there and usable.
Port usable_port(const PortName& name);

}  // namespace dapple::verbs
