#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Output that stays text, whatever bytes go in.
namespace dapple {

std::string joined(const std::vector<std::string>& parts, std::string_view separator);

// With \xNN for each byte that is not printable ASCII. Unlike quoted_text(), it leaves a message
// alone if that has been escaped already.
std::string printable(std::string_view text);

// The values are JSON already.
using JsonMembers = std::vector<std::pair<std::string, std::string>>;
std::string json_object(const JsonMembers& members);
std::string json_array(const std::vector<std::string>& values);

}  // namespace dapple
