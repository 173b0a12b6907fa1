#pragma once

#include <string>

#include "tool/inspect/findings.h"
#include "topology/inventory.h"

namespace dapple::inspect {

// Compares the cache's paths from an InfiniBand port with the SA's, for a sample of the hosts.
void check_paths(const std::string& subject, const topology::LocalPort& port,
                 const std::string& cache_file, Findings& findings);

}  // namespace dapple::inspect
