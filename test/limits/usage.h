#pragma once

#include <cstddef>

#include "test/census.h"

// What this process holds.
namespace dapple::test {

std::size_t resident_bytes();

// Raises the soft limit to the hard one, and returns that.
std::size_t allow_all_descriptors();

}  // namespace dapple::test
