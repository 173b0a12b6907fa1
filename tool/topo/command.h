#pragma once

#include "tool/cli/command_line.h"

namespace dapple::topo {

// Adds `dapple topo`.
void add_command(cli::Command top);

}  // namespace dapple::topo
