#pragma once

#include <string>
#include <vector>

#include "base/settings.h"

// All that is wrong with the environment variables, in the library's own words. The library itself
// checks a name, such as an interface's, only when it comes to use it.
namespace dapple::inspect {

// Empty if `value` is good for that setting, which the message calls `label`.
std::string mistake_in(const settings::Setting& setting, const std::string& label,
                       const std::string& value);

std::vector<std::string> mistakes();

// Prints them on stderr.
void report_mistakes();

}  // namespace dapple::inspect
