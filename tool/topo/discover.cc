// The one use of libibnetdisc, which walks a live fabric.
#include <infiniband/ibnetdisc.h>

#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <ostream>
#include <unordered_map>

#include "base/optional_library/optional_library.h"
#include "base/quoting.h"
#include "tool/topo/actions.h"
#include "tool/topo/words.h"
#include "topology/cache.h"
#include "topology/inventory.h"

#define DAPPLE_LIBIBNETDISC_CALLS(EACH) \
    EACH(ibnd_destroy_fabric)           \
    EACH(ibnd_discover_fabric)          \
    EACH(ibnd_iter_ports)

namespace dapple::topo {
namespace netdisc {

DAPPLE_LIBIBNETDISC_CALLS(DAPPLE_IMPORT)
constexpr auto kCalls = std::to_array<Import*>({DAPPLE_LIBIBNETDISC_CALLS(DAPPLE_IMPORT_ADDRESS)});
constinit OptionalLibrary library({"libibnetdisc.so.5", "libibnetdisc5", "infiniband-diags"},
                                  kCalls);

}  // namespace netdisc

namespace {

using namespace topology;

Attribute attribute_at(const void* bytes) {
    Attribute attribute;
    std::memcpy(attribute.bytes.data(), bytes, attribute.bytes.size());
    return attribute;
}

Node translate(const ibnd_node_t& node) {
    return {.guid = node.guid,
            .type = static_cast<NodeType>(node.type),
            .port_count = static_cast<std::uint8_t>(node.numports),
            .sma_lmc = node.smalmc,
            .enhanced_port0 = static_cast<std::uint8_t>(node.smaenhsp0),
            .sma_lid = node.smalid,
            .switch_info = attribute_at(node.switchinfo),
            .info = attribute_at(node.info),
            .description = attribute_at(node.nodedesc)};
}

Port translate(const ibnd_port_t& port, Index node) {
    return {.guid = port.guid,
            .node = node,
            .lid = port.base_lid,
            .lmc = port.lmc,
            .number = static_cast<std::uint8_t>(port.portnum),
            .external_number = static_cast<std::uint8_t>(port.ext_portnum),
            .info = attribute_at(port.info)};
}

using PortsByNode = std::unordered_map<const ibnd_node_t*, std::map<int, const ibnd_port_t*>>;

// Not from ibnd_node_t::ports: rdma-core 43 moved all that follows `nodedesc`, and kept the soname.
PortsByNode ports_of(ibnd_fabric_t& found) {
    const auto add = [](ibnd_port_t* port, void* ports) {
        // A port that did not answer is known only from the other end of its link.
        for (const ibnd_port_t* end : {port, port->remoteport}) {
            if (end != nullptr) (*static_cast<PortsByNode*>(ports))[end->node][end->portnum] = end;
        }
    };
    PortsByNode ports;
    netdisc::ibnd_iter_ports(&found, add, &ports);
    return ports;
}

Fabric translate(ibnd_fabric_t& found) {
    PortsByNode ports = ports_of(found);
    Fabric fabric{.max_hops = found.maxhops_discovered};
    std::unordered_map<const ibnd_port_t*, Index> index_of;
    std::vector<const ibnd_port_t*> remotes;
    for (const ibnd_node_t* each = found.nodes; each != nullptr; each = each->next) {
        const Index index = fabric.nodes.size();
        if (each == found.from_node) fabric.origin = index;
        Node& node = fabric.nodes.emplace_back(translate(*each));
        node.first_port = fabric.ports.size();
        for (const auto& [number, port] : ports[each]) {
            index_of[port] = fabric.ports.size();
            fabric.ports.push_back(translate(*port, index));
            remotes.push_back(port->remoteport);
            ++node.ports_found;
        }
    }
    for (Index index = 0; index < remotes.size(); ++index) {
        const auto remote = index_of.find(remotes[index]);
        if (remote != index_of.end()) fabric.ports[index].remote = remote->second;
    }
    return fabric;
}

// An active port if there is one, but a discovery also works before a subnet manager has run.
LocalPort starting_port(const Options& options) {
    std::optional<LocalPort> choice;
    for (const LocalPort& port : local_ports()) {
        if (!port.infiniband || (!options.device.empty() && port.device != options.device) ||
            (options.port != 0 && port.number != options.port)) {
            continue;
        }
        if (!choice || (port.active && !choice->active)) choice = port;
    }
    if (choice) return *choice;
    throw std::runtime_error(
        "this host has no such InfiniBand port to start from. 'dapple topo ports' lists its "
        "ports.");
}

}  // namespace

void discover(const Options& options, std::ostream& out) {
    if (const std::string why = netdisc::library.load(); !why.empty())
        throw std::runtime_error(why);
    LocalPort start = starting_port(options);
    ibnd_config_t config{.timeout_ms = options.timeout_ms, .retries = options.retries};
    const std::unique_ptr<ibnd_fabric_t, decltype(&::ibnd_destroy_fabric)> found(
        netdisc::ibnd_discover_fabric(start.device.data(), start.number, nullptr, &config),
        netdisc::ibnd_destroy_fabric);
    if (!found || found->from_node == nullptr) {
        throw std::runtime_error("the discovery through " + quoted_text(start.device) +
                                 " failed. It needs the ib_umad module and access to "
                                 "/dev/infiniband/umad*, which usually means root.");
    }
    const Fabric fabric = translate(*found);
    save_cache(fabric, options.cache, options.no_overwrite ? IfExists::fail : IfExists::replace);
    out << census_text(fabric) << '\n';
}

}  // namespace dapple::topo
