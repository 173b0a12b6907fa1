// The listings: of a cache as text and as a picture, and of this host's ports.
#include <ostream>

#include "base/quoting.h"
#include "tool/topo/actions.h"
#include "tool/topo/words.h"
#include "topology/cache.h"
#include "topology/inventory.h"

namespace dapple::topo {
namespace {

using namespace topology;

void show_port(const Fabric& fabric, const Port& port, std::ostream& out) {
    out << "  port " << +port.number << ": " << state_text(port.state());
    if (fabric.is_end(port)) {
        out << ", GUID " << guid_text(port.guid) << ", LID " << number_text(port.lid);
        if (port.lmc != 0) out << ", LMC " << +port.lmc;
    }
    if (port.state() > PortState::down) {
        out << ", " << modes_text(fabric.active_modes(port)) << ", MTU " << number_text(port.mtu());
    }
    if (port.remote != kNone) out << ", to " << port_text(fabric, fabric.ports[port.remote]);
    out << '\n';
}

// Graphviz gives a meaning to backslashes and to HTML's entities in a label.
std::string label_text(std::string_view name) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string text;
    for (const char letter : name) {
        const auto byte = static_cast<unsigned char>(letter);
        if (byte < ' ' || byte > '~') {
            text += {'\\', '\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
        } else if (letter == '"' || letter == '\\') {
            text += {'\\', letter};
        } else if (letter == '&') {
            text += "&amp;";
        } else {
            text += letter;
        }
    }
    return text;
}

std::string dot_id(const Node& node) { return '"' + guid_text(node.guid) + '"'; }

}  // namespace

void show(const Options& options, std::ostream& out) {
    const Fabric fabric = load_cache(options.cache).fabric;
    out << census_text(fabric) << "\ndiscovered from " << node_text(fabric.nodes[fabric.origin])
        << '\n';
    for (const Node& node : fabric.nodes) {
        out << '\n' << type_text(node.type) << ' ' << node_text(node) << '\n';
        for (const Port& port : fabric.ports_of(node)) show_port(fabric, port, out);
    }
}

void dot(const Options& options, std::ostream& out) {
    const Fabric fabric = load_cache(options.cache).fabric;
    out << "graph fabric {\n  overlap=false;\n  edge [fontsize=9];\n";
    for (const Node& node : fabric.nodes) {
        out << "  " << dot_id(node) << " [label=\"" << label_text(node.name())
            << "\", shape=" << (node.is_switch() ? "box" : "ellipse") << "];\n";
    }
    for (const Port& port : fabric.ports) {
        const Port* peer = fabric.peer_of(port);
        if (peer == nullptr || peer < &port) continue;
        const bool active = port.state() == PortState::active && peer->state() == PortState::active;
        out << "  " << dot_id(fabric.node_of(port)) << " -- " << dot_id(fabric.node_of(*peer))
            << " [label=\"" << modes_text(fabric.active_modes(port))
            << "\", taillabel=" << +port.number << ", headlabel=" << +peer->number
            << (active ? "" : ", style=dashed, color=red") << "];\n";
    }
    out << "}\n";
}

void ports(const Options& /*options*/, std::ostream& out) {
    const std::vector<LocalPort> all = local_ports();
    if (all.empty()) out << "This host has no RDMA ports.\n";
    for (const LocalPort& port : all) {
        out << quoted_text(port.device) << ' ' << guid_text(port.adapter_guid) << " port "
            << port.number << ": " << (port.active ? "active" : "not active") << ", GUID "
            << guid_text(port.gid.guid);
        if (port.infiniband) out << ", LID " << port.lid;
        out << '\n';
    }
}

}  // namespace dapple::topo
