#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dapple::bench {

// Each item is a size, such as 100, 64K or 1MiB, or a range such as 1..4M that doubles from its
// start. Throws std::invalid_argument.
std::vector<std::uint32_t> parse_sizes(const std::vector<std::string>& items);

}  // namespace dapple::bench
