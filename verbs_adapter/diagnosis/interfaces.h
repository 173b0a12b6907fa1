#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/socket_address.h"

// This host's IP addresses.
namespace dapple::verbs {

struct InterfaceAddress {
    std::string interface;
    SocketAddress address;
    bool is_up;
};

// Those that a peer on another host could use, IPv4 first.
std::vector<InterfaceAddress> interface_addresses();

// A link-local one counts.
bool has_ipv6_address(const std::string& interface);

// What an address in numbers or a name in /etc/hosts stands for. No name server is asked.
std::vector<SocketAddress> addresses_named(const std::string& name);

// Where the socket connection manager listens: on DAPL_SCM_NETDEV, or else at `preferred`, or else
// wherever OFA DAPL would. Throws an Error with advice if the variable is wrong.
SocketAddress socket_address(const std::optional<SocketAddress>& preferred);

}  // namespace dapple::verbs
