#pragma once

#include <cstddef>

// What this process holds.
namespace dapple::test {

struct Holdings {
    std::size_t descriptors;
    std::size_t threads;
    std::size_t shared_mappings;

    static Holdings now();
    bool operator==(const Holdings&) const = default;
};

std::size_t resident_bytes();

// Raises the soft limit to the hard one, and returns that.
std::size_t allow_all_descriptors();

}  // namespace dapple::test
