#pragma once

#include "tool/cli/command_line.h"

namespace dapple::bench {

// Adds `dapple bench`.
void add_command(cli::Command top);

}  // namespace dapple::bench
