#pragma once

#include <cstdint>
#include <string>

#include "tool/inspect/findings.h"

namespace dapple::inspect {

// `dapple doctor HOST`: tries each transport and address of the `dapple bench serve` there, and
// says what to set.
void check_remote_host(const std::string& host, std::uint16_t port, Findings& findings);

}  // namespace dapple::inspect
