#pragma once

#include "tool/cli/command_line.h"

namespace dapple::inspect {

void add_info_command(cli::Command top);
void add_doctor_command(cli::Command top);

}  // namespace dapple::inspect
