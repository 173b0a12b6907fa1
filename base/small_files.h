#pragma once

#include <string>
#include <vector>

// Reading sysfs, /proc and /etc. Devices come and go, so what cannot be read counts as empty, but a
// shortage throws. The C++ library would not do: on a failed allocation its streams go quiet and
// its directory iterator ends the process, and ibsim does not intercept its calls.
namespace dapple {

// In natural order, without the hidden ones.
std::vector<std::string> names_in(const std::string& folder);

std::vector<std::string> lines_of(const std::string& file);
std::string first_line(const std::string& file);

}  // namespace dapple
