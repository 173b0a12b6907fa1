#pragma once

#include <cstddef>

namespace dapple {

// Faults the pages of a range in, as pinning them for a device would, and changes no byte. False if
// one is not mapped with that access.
bool populate(const void* address, std::size_t length, bool for_writing) noexcept;

}  // namespace dapple
