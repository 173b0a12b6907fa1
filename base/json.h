#pragma once

#include <string>
#include <string_view>

namespace dapple {

// In quotes, and all ASCII. A byte that is not part of a UTF-8 character becomes U+FFFD.
std::string json_string(std::string_view text);

}  // namespace dapple
