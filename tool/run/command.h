#pragma once

#include "tool/cli/command_line.h"

namespace dapple::run {

// Adds `dapple run`.
void add_command(cli::Command top);

}  // namespace dapple::run
