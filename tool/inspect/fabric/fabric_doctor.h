#pragma once

#include <cstdint>
#include <string>

#include "tool/inspect/findings.h"

// `dapple doctor --fabric`: each connection manager and each operation on real RDMA ports.
namespace dapple::inspect {

struct FabricOptions {
    std::string ia;      // empty for every port, or with a second host the first that is active
    std::string server;  // the second host, if there is one
    std::string listen;  // the address at which to be that host
    std::uint16_t port = 18521;
};

// The first line of a report: what is running, and on what.
std::string system_summary();

void check_fabric(const FabricOptions& options, Findings& findings);

}  // namespace dapple::inspect
