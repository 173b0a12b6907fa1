#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "topology/address.h"
#include "topology/attribute.h"
#include "topology/codes.h"

// What a discovery found: all that a cache holds, with indices in place of its keys.
namespace dapple::topology {

using Index = std::uint32_t;
inline constexpr Index kNone = ~Index{0};

enum class NodeType : std::uint8_t { adapter = 1, fabric_switch = 2, router = 3 };
enum class PortState : std::uint8_t { unknown, down, initializing, armed, active };

struct Node {
    Guid guid = 0;
    NodeType type = NodeType::adapter;
    std::uint8_t port_count = 0;  // leaving out a switch's port 0
    std::uint8_t sma_lmc = 0;
    std::uint8_t enhanced_port0 = 0;
    Lid sma_lid = 0;
    Index first_port = 0;  // those that were found lie together, in order of number
    Index ports_found = 0;
    Attribute switch_info;
    Attribute info;
    Attribute description;

    bool is_switch() const { return type == NodeType::fabric_switch; }

    // Whatever bytes the node's owner chose. Escape them before they are shown.
    std::string_view name() const {
        const std::string_view all(reinterpret_cast<const char*>(description.bytes.data()),
                                   description.bytes.size());
        return all.substr(0, all.find('\0'));
    }

    bool operator==(const Node&) const = default;
};

struct Port {
    Guid guid = 0;  // which all of a switch's ports share
    Index node = kNone;
    Index remote = kNone;
    Lid lid = 0;
    std::uint8_t lmc = 0;
    std::uint8_t number = 0;
    std::uint8_t external_number = 0;
    Attribute info;

    PortState state() const { return static_cast<PortState>(info.get(port_info::kState)); }
    unsigned mtu() const;  // 0 if it is unknown
    void set_active_modes(LinkModes modes);

    bool operator==(const Port&) const = default;
};

struct Fabric {
    std::vector<Node> nodes;
    std::vector<Port> ports;
    Index origin = 0;  // the node that the discovery started from
    std::uint32_t max_hops = 0;

    std::span<const Port> ports_of(const Node& node) const {
        return std::span(ports).subspan(node.first_port, node.ports_found);
    }
    const Node& node_of(const Port& port) const { return nodes[port.node]; }
    Index index_of(const Port& port) const { return &port - ports.data(); }

    // Whether a path can start or end there. A switch's LID and GID are those of its port 0.
    bool is_end(const Port& port) const { return node_of(port).is_switch() == (port.number == 0); }

    // The other end of the port's link. Null unless each names the other.
    const Port* peer_of(const Port& port) const {
        if (port.remote == kNone) return nullptr;
        const Port& peer = ports[port.remote];
        return &peer != &port && peer.remote == index_of(port) ? &peer : nullptr;
    }

    LinkModes active_modes(const Port& port) const;
    // Those that are both supported and enabled.
    LinkModes possible_modes(const Port& port) const;

    bool operator==(const Fabric&) const = default;
};

}  // namespace dapple::topology
