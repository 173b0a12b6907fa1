#include "topology/sample_fabrics.h"

#include <algorithm>

#include "topology/cache.h"

namespace dapple::topology {
namespace {

using namespace port_info;

constexpr unsigned kUsualSubnetTimeout = 18;

// Where ibsim starts. How long ibnd_load_fabric takes depends on how GUIDs hash.
constexpr Guid kFirstAdapterGuid = 0x100000;
constexpr Guid kFirstSwitchGuid = 0x200000;

void configure(Port& port, const SampleLink& link) {
    const auto width = std::ranges::find(kWidths, link.lanes, &Width::lanes);
    const auto speed = std::ranges::find(kSpeeds, link.speed, &Speed::name);
    if (width == kWidths.end() || speed == kSpeeds.end()) {
        throw std::invalid_argument("no link has that width and speed");
    }
    port.set_active_modes({width->bit, speed->bit});
    for (const auto& [active, supported, enabled] :
         {std::array{kWidthActive, kWidthSupported, kWidthEnabled},
          {kSpeedActive, kSpeedSupported, kSpeedEnabled},
          {kExtendedSpeedActive, kExtendedSpeedSupported, kExtendedSpeedEnabled}}) {
        port.info.set(supported, port.info.get(active));
        port.info.set(enabled, port.info.get(active));
    }
    port.info.set(kMtuCap, mtu_code(link.mtu_bytes));
    port.info.set(kNeighborMtu, mtu_code(link.mtu_bytes));
    port.info.set(kState, static_cast<unsigned>(link.state));
    port.info.set(kPhysicalState, link.state == PortState::down ? kPolling : kLinkUp);
}

}  // namespace

Index FabricBuilder::add_node(NodeType type, std::string_view name, Guid guid, unsigned ports) {
    Node& node = fabric.nodes.emplace_back(Node{.guid = guid,
                                                .type = type,
                                                .port_count = static_cast<std::uint8_t>(ports),
                                                .first_port = Index(fabric.ports.size())});
    node.info.set(node_info::kType, static_cast<unsigned>(type));
    node.info.set(node_info::kPortCount, ports);
    node.info.set(node_info::kSystemGuid, guid);
    node.info.set(node_info::kNodeGuid, guid);
    node.info.set(node_info::kPortGuid, guid);
    std::ranges::copy(name.substr(0, node.description.bytes.size()),
                      node.description.bytes.begin());
    return fabric.nodes.size() - 1;
}

Port& FabricBuilder::add_port(unsigned number, SamplePort address) {
    ++fabric.nodes.back().ports_found;
    Port& port = fabric.ports.emplace_back(Port{.guid = address.guid,
                                                .node = Index(fabric.nodes.size() - 1),
                                                .lid = address.lid,
                                                .lmc = address.lmc,
                                                .number = static_cast<std::uint8_t>(number)});
    configure(port, {.state = PortState::down});
    if (fabric.is_end(port)) {
        port.info.set(kGidPrefix, Gid::kLinkLocal);
        port.info.set(kLid, address.lid);
        port.info.set(kLmc, address.lmc);
        port.info.set(kHasExtendedSpeeds, 1);
        port.info.set(kSubnetTimeout, kUsualSubnetTimeout);
    }
    return port;
}

Index FabricBuilder::add_switch(std::string_view name, unsigned ports, SamplePort port0) {
    const Index node = add_node(NodeType::fabric_switch, name, port0.guid, ports);
    fabric.nodes[node].sma_lid = port0.lid;
    configure(add_port(0, port0), {});
    for (unsigned number = 1; number <= ports; ++number) add_port(number, port0);
    return node;
}

Index FabricBuilder::add_adapter(std::string_view name, SamplePort first, unsigned ports) {
    const Index node = add_node(NodeType::adapter, name, first.guid, ports);
    for (unsigned number = 1; number <= ports; ++number) {
        add_port(number, first);
        first.guid += 1;
        first.lid += 1 << first.lmc;
    }
    return node;
}

Port& FabricBuilder::free_port(Index node) {
    for (const Port& port : fabric.ports_of(fabric.nodes[node])) {
        if (port.number != 0 && port.remote == kNone) return fabric.ports[fabric.index_of(port)];
    }
    throw std::invalid_argument("the node has no free port");
}

void FabricBuilder::link(Index one, Index other, SampleLink link) {
    Port& near = free_port(one);
    Port& far = free_port(other);
    near.remote = fabric.index_of(far);
    far.remote = fabric.index_of(near);
    configure(near, link);
    configure(far, link);
}

Guid fat_tree_host(unsigned number) { return kFirstAdapterGuid + 2 * number + 1; }

Fabric fat_tree(unsigned radix) {
    const unsigned half = radix / 2;
    FabricBuilder builder;
    Lid lid = 0;
    unsigned hosts = 0;
    unsigned switches = 0;
    const auto add_switches = [&](const std::string& level, unsigned count) {
        const Index first = builder.fabric.nodes.size();
        for (; count > 0; --count, ++switches) {
            builder.add_switch(level + std::to_string(switches), radix,
                               {kFirstSwitchGuid + switches, ++lid});
        }
        return first;
    };

    const Index cores = add_switches("core", half * half);
    for (unsigned pod = 0; pod < radix; ++pod) {
        const Index spines = add_switches("spine", half);
        const Index leaves = add_switches("leaf", half);
        for (unsigned i = 0; i < half; ++i) {
            for (unsigned j = 0; j < half; ++j, ++hosts) {
                builder.link(spines + i, cores + i * half + j);
                builder.link(leaves + i, spines + j);
                builder.link(leaves + i, builder.add_adapter("host" + std::to_string(hosts),
                                                             {fat_tree_host(hosts), ++lid}));
            }
        }
    }
    return std::move(builder.fabric);
}

void write_pair_cache(const std::string& file, SamplePort one, SamplePort other,
                      unsigned mtu_bytes) {
    Guid spare = kFirstSwitchGuid;
    while (spare == one.guid || spare == other.guid) ++spare;
    FabricBuilder builder;
    const Index hub = builder.add_switch("switch", 2, {spare});
    builder.link(hub, builder.add_adapter("one", one), {.mtu_bytes = mtu_bytes});
    if (other.guid != one.guid) {
        builder.link(hub, builder.add_adapter("other", other), {.mtu_bytes = mtu_bytes});
    }
    save_cache(builder.fabric, file);
}

}  // namespace dapple::topology
