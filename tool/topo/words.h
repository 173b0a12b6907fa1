#pragma once

#include <string>

#include "topology/fabric.h"

// How the parts of a fabric are written. Every result is printable ASCII, whatever a node is
// called.
namespace dapple::topo {

// "2.5", "100"
std::string gbps_text(std::uint32_t mbps);

// "4X EDR", "rate unknown"
std::string modes_text(topology::LinkModes modes);

// For a LID, an MTU or a code, of which 0 is unknown.
std::string number_text(unsigned value, const char* unknown = "unknown");

// "switch", "adapter"
const char* type_text(topology::NodeType type);

// "down", "active"
const char* state_text(topology::PortState state);

// "\"leaf1\" 0x0002c90300a1b2c0", since names need not be unique.
std::string node_text(const topology::Node& node);

// The same, and " port 3".
std::string port_text(const topology::Fabric& fabric, const topology::Port& port);

// "switches: 2, adapters: 6, routers: 0, links: 8"
std::string census_text(const topology::Fabric& fabric);

}  // namespace dapple::topo
