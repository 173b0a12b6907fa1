#pragma once

#include "tool/inspect/findings.h"

// The doctor's checks that open no IA.
namespace dapple::inspect {

void check_settings(Findings& findings);
void check_libraries(Findings& findings);
void check_locked_memory(Findings& findings);
void check_direct_copy(Findings& findings);

}  // namespace dapple::inspect
