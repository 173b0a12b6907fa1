#pragma once

#include <string>
#include <string_view>

namespace dapple {

// Somebody else's text in quotes, with whatever a terminal would act on escaped.
std::string quoted_text(std::string_view text);

}  // namespace dapple
