#pragma once

#include <string>
#include <vector>

#include "base/socket_address.h"

// The interfaces of the calling thread's network namespace.
namespace dapple::network {

struct InterfaceAddress {
    std::string interface;
    SocketAddress address;
    unsigned prefix_length;
    bool is_up;
    bool has_carrier;
    bool is_loopback;

    // Whether a peer on another host could be given it.
    bool is_routable() const noexcept { return !is_loopback && !address.is_link_local(); }
    // Such as "10.9.0.0/24".
    std::string subnet() const;
};

// IPv4 first, since DAT programs expect it, and link-local IPv6 last, since it reaches least.
std::vector<InterfaceAddress> interface_addresses();

// That of the default route with the lowest metric, or "".
std::string default_route_interface(sa_family_t family);

bool is_bridge(const std::string& interface) noexcept;

// The address with all but its first `length` bits cleared.
SocketAddress prefix_of(SocketAddress address, unsigned length) noexcept;

}  // namespace dapple::network
