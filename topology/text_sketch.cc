#include "topology/text_sketch.h"

#include <algorithm>
#include <string>

#include "topology/guid_index.h"
#include "topology/text_lines.h"

namespace dapple::topology::text {
namespace {

constexpr std::size_t kMostTextPorts = 1 << 20;

std::uint8_t number_of(const Sketch::Draft* draft) { return draft->port.number; }

void set_state(Port& port, PortState state) {
    port.info.set(port_info::kState, static_cast<unsigned>(state));
    port.info.set(port_info::kPhysicalState,
                  state == PortState::down ? port_info::kPolling : port_info::kLinkUp);
}

// A port that is known to run at one width and speed is taken to allow the lower ones.
LinkModes allowed_by(const Sketch::Draft& draft) {
    if (!draft.active) return draft.allowed;
    if (!draft.active->is_known()) return {};
    LinkModes modes;
    for (const Width& width : kWidths) {
        if (width.lanes <= draft.active->width().lanes) modes.widths |= width.bit;
    }
    modes.speeds = 2 * draft.active->speed().bit - 1;
    return modes;
}

}  // namespace

// Text tells no states, so a link counts as active.
void Sketch::Draft::link_up(std::uint8_t far_port) {
    if (far_number != 0) throw BadLine("duplicate port " + std::to_string(port.number));
    far_number = far_port;
    set_state(port, PortState::active);
}

Index Sketch::add_node(NodeType type, Guid guid, std::string_view name) {
    if (nodes_.size() == kLastUnicastLid) {
        throw BadLine("no subnet has more than " + std::to_string(kLastUnicastLid) + " nodes");
    }
    Node& node = nodes_.emplace_back(Entry{{.guid = guid, .type = type}, line_number}).node;
    std::ranges::copy(name.substr(0, node.description.bytes.size()),
                      node.description.bytes.begin());
    return nodes_.size() - 1;
}

Sketch::Draft* Sketch::find_port(Index node, std::uint8_t number) const {
    const std::vector<Draft*>& ports = nodes_[node].ports;
    const auto found = std::ranges::lower_bound(ports, number, {}, number_of);
    return found != ports.end() && number_of(*found) == number ? *found : nullptr;
}

Sketch::Draft& Sketch::add_port(Index node, std::uint8_t number, Address address) {
    if (find_port(node, number) != nullptr)
        throw BadLine("duplicate port " + std::to_string(number));
    if (ports_.size() == kMostTextPorts) {
        throw BadLine("it has more than " + std::to_string(kMostTextPorts) + " ports");
    }
    Draft& draft = ports_.emplace_back(Draft{{.guid = address.guid,
                                              .node = node,
                                              .lid = address.lid,
                                              .lmc = address.lmc,
                                              .number = number},
                                             line_number});
    set_state(draft.port, number == 0 ? PortState::active : PortState::down);
    std::vector<Draft*>& ports = nodes_[node].ports;
    ports.insert(std::ranges::lower_bound(ports, number, {}, number_of), &draft);
    return draft;
}

// A cache finds nodes and ports by them.
void Sketch::check_guids() {
    GuidIndex nodes(nodes_.size());
    for (const Entry& entry : nodes_) {
        line_number = entry.line_number;
        if (!nodes.insert({entry.node.guid}, 0)) {
            throw BadLine("duplicate node " + guid_text(entry.node.guid));
        }
    }
    GuidIndex ports(ports_.size());
    for (const Draft& draft : ports_) {
        line_number = draft.line_number;
        if (!ports.insert({draft.port.guid, draft.port.number}, 0)) {
            throw BadLine("duplicate port " + std::to_string(draft.port.number) + " of " +
                          guid_text(draft.port.guid));
        }
    }
}

void Sketch::place(const Entry& entry, Fabric& fabric) {
    Node& node = fabric.nodes.emplace_back(entry.node);
    node.first_port = fabric.ports.size();
    node.ports_found = entry.ports.size();
    node.info.set(node_info::kType, static_cast<unsigned>(node.type));
    node.info.set(node_info::kPortCount, node.port_count);
    node.info.set(node_info::kNodeGuid, node.guid);
    for (Draft* draft : entry.ports) {
        draft->place = fabric.ports.size();
        Port& port = fabric.ports.emplace_back(draft->port);
        port.node = fabric.nodes.size() - 1;
        if (!fabric.is_end(port)) continue;
        port.info.set(port_info::kLid, port.lid);
        port.info.set(port_info::kLmc, port.lmc);
        port.info.set(port_info::kHasExtendedSpeeds, 1);
    }
    if (entry.ports.empty()) return;
    const Port& first = fabric.ports[node.first_port];
    node.info.set(node_info::kPortGuid, first.guid);
    if (!node.is_switch()) return;
    node.sma_lid = first.lid;
    node.sma_lmc = first.lmc;
    skipped_.missing_ports += node.port_count + 1 - node.ports_found;
}

// A link counts only if the text has both its ends, and each names the other.
void Sketch::connect(const Draft& draft, Fabric& fabric) {
    Port& port = fabric.ports[draft.place];
    const Draft* far =
        draft.far_node != kNone ? find_port(draft.far_node, draft.far_number) : nullptr;
    const bool is_mutual = far != nullptr && far != &draft && far->far_node == draft.port.node &&
                           far->far_number == draft.port.number;
    port.set_active_modes(
        draft.active.value_or(is_mutual ? draft.allowed & allowed_by(*far) : LinkModes{}));
    if (is_mutual) {
        port.remote = far->place;
    } else {
        ++skipped_.dangling_links;
    }
}

Cache Sketch::finish(std::optional<Guid> origin) {
    check_guids();
    const auto is_origin = [&](const Entry& entry) { return entry.node.guid == origin; };
    if (std::ranges::none_of(nodes_, is_origin)) origin = nodes_.front().node.guid;

    Fabric fabric;
    fabric.nodes.reserve(nodes_.size());
    fabric.ports.reserve(ports_.size());
    for (const Entry& entry : nodes_) {
        if (is_origin(entry)) fabric.origin = fabric.nodes.size();
        if (entry.ports.empty()) ++skipped_.empty_nodes;
        if (is_origin(entry) || !entry.ports.empty()) place(entry, fabric);
    }
    for (const Draft& draft : ports_) {
        if (draft.far_number != 0) connect(draft, fabric);
    }
    return {std::move(fabric), skipped_};
}

}  // namespace dapple::topology::text
