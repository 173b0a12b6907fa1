#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

#include "base/kernel.h"
#include "base/mapping.h"

namespace dapple::topology {

// Reserves room that is about to be filled, and has the system supply its pages in one call.
// Faulting them in one by one is a third of the time that a large cache takes to load.
template <typename T>
void reserve_resident(std::vector<T>& items, std::size_t count) {
    const std::uintptr_t page = Mapping::page_size();
    items.reserve(count);
    const auto start = reinterpret_cast<std::uintptr_t>(items.data());
    const std::uintptr_t first = (start + page - 1) / page * page;
    const std::uintptr_t end = (start + count * sizeof(T)) / page * page;
    // Only a hint: where it is refused, as before Linux 5.14, the pages come when they are touched.
    if (first < end) ::madvise(reinterpret_cast<void*>(first), end - first, kernel::kPopulateWrite);
}

}  // namespace dapple::topology
