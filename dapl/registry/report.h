#pragma once

#include <string>

namespace dapple::registry {

// Prints a problem unless this process has already. Every open meets the same faulty set-up again.
void report_once(const std::string& problem);
// The same for one that Dapple has worked round: see log_caution().
void caution_once(const std::string& problem);

// Does so for each misspelt variable and bad value.
void report_mistaken_settings();

}  // namespace dapple::registry
