#pragma once

#include <string>

#include "verbs_adapter/diagnosis/port_name.h"

// Why a port cannot be used. Each gives a sentence with the cause and one with the remedy, or
// nothing if all is well. None calls an RDMA library, which is slow to start and may print
// warnings.
namespace dapple::verbs {

// A library that cannot be loaded. If there is none such, their calls can be made from then on.
std::string library_obstacle(bool needs_rdma_cm);

// In the way of this process, for any port. It includes the above.
std::string process_obstacle(bool needs_rdma_cm);

// In the way of a port that exists: its device node, or its link.
std::string port_obstacle(const PortName& name);

// In the way of the socket connection manager: no GID is usable, or not the one that is asked for.
std::string gid_table_obstacle(const PortName& name);
std::string gid_index_obstacle(const PortName& name);

// The remedy for a port with no IP address.
std::string how_to_add_an_address(const PortName& name);

}  // namespace dapple::verbs
