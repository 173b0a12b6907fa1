#include "tool/topo/words.h"

#include <algorithm>

#include "base/quoting.h"

namespace dapple::topo {

using namespace topology;
using std::to_string;

std::string gbps_text(std::uint32_t mbps) {
    const unsigned tenths = mbps % 1000 / 100;
    return to_string(mbps / 1000) + (tenths == 0 ? "" : '.' + to_string(tenths));
}

std::string modes_text(LinkModes modes) {
    if (!modes.is_known()) return "rate unknown";
    return to_string(modes.width().lanes) + "X " + modes.speed().name;
}

std::string number_text(unsigned value, const char* unknown) {
    return value != 0 ? to_string(value) : unknown;
}

const char* type_text(NodeType type) {
    switch (type) {
        case NodeType::adapter:
            return "adapter";
        case NodeType::fabric_switch:
            return "switch";
        case NodeType::router:
            return "router";
    }
    return "node";
}

const char* state_text(PortState state) {
    constexpr std::array kNames = {"unknown", "down", "initializing", "armed", "active"};
    const auto index = static_cast<std::size_t>(state);
    return kNames[index < kNames.size() ? index : 0];
}

std::string node_text(const Node& node) {
    return quoted_text(node.name()) + ' ' + guid_text(node.guid);
}

std::string port_text(const Fabric& fabric, const Port& port) {
    return node_text(fabric.node_of(port)) + " port " + to_string(port.number);
}

std::string census_text(const Fabric& fabric) {
    const auto nodes = [&](NodeType type) {
        return to_string(std::ranges::count(fabric.nodes, type, &Node::type));
    };
    const auto linked_ports = std::ranges::count_if(
        fabric.ports, [&](const Port& port) { return fabric.peer_of(port) != nullptr; });
    return "switches: " + nodes(NodeType::fabric_switch) +
           ", adapters: " + nodes(NodeType::adapter) + ", routers: " + nodes(NodeType::router) +
           ", links: " + to_string(linked_ports / 2);
}

}  // namespace dapple::topo
