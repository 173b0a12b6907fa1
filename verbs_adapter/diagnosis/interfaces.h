#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adapter/network/presence.h"
#include "base/socket_address.h"

// This host's IP addresses.
namespace dapple::verbs {

// Those that a peer on another host could use, IPv4 first.
std::vector<network::InterfaceAddress> routable_addresses();

// A link-local one counts.
bool has_ipv6_address(const std::string& interface);

// What an address in numbers or a name in /etc/hosts stands for. No name server is asked.
std::vector<SocketAddress> addresses_named(const std::string& name);

// The address of the socket connection manager: DAPL_SCM_NETDEV's, or else `preferred`, or else the
// one that OFA DAPL would take, or else one in IPv6. Throws an Error with advice if the variable is
// wrong.
SocketAddress socket_address(const std::optional<SocketAddress>& preferred,
                             network::Families families);

}  // namespace dapple::verbs
