#pragma once

#include <string>
#include <string_view>

#include "topology/fabric.h"

// Fabrics that exist only as caches, for tests and the benchmark.
namespace dapple::topology {

struct SamplePort {
    Guid guid = 0;
    Lid lid = 0;  // 0, as on RoCE, is allowed
    std::uint8_t lmc = 0;
};

struct SampleLink {
    unsigned lanes = 4;
    std::string_view speed = "EDR";
    unsigned mtu_bytes = kMostMtu;
    PortState state = PortState::active;
};

class FabricBuilder {
public:
    // Each returns the node. An adapter's further ports count up from the first's GUID and LID.
    Index add_switch(std::string_view name, unsigned ports, SamplePort port0);
    Index add_adapter(std::string_view name, SamplePort first, unsigned ports = 1);

    // Takes the first free port of each node.
    void link(Index one, Index other, SampleLink link = {});

    Fabric fabric;

private:
    Index add_node(NodeType type, std::string_view name, Guid guid, unsigned ports);
    Port& add_port(unsigned number, SamplePort address);
    Port& free_port(Index node);
};

// Three levels of switches with `radix` ports each, and radix^3 / 4 hosts named "host0" and so on.
Fabric fat_tree(unsigned radix);

// The GUID of that host's port.
Guid fat_tree_host(unsigned number);

// Writes a cache of two ports on one switch, whose 4X EDR links have the given MTU. The two may be
// the same port.
void write_pair_cache(const std::string& file, SamplePort one, SamplePort other,
                      unsigned mtu_bytes);

}  // namespace dapple::topology
