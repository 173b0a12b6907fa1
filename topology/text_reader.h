#pragma once

#include <cstddef>
#include <string_view>

#include "topology/cache.h"

namespace dapple::topology {

inline constexpr std::size_t kMostTextBytes = 64 << 20;

// Reads what ibnetdiscover prints, plain, with -g or with -p, or what ibsim reads. Whatever the
// text does not tell is left 0, which means unknown. A DamagedCache names the line that is at
// fault.
Cache read_text(std::string_view text);

}  // namespace dapple::topology
