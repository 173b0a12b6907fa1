#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Message contents that differ with the message and the offset, so that stale, misplaced and
// damaged bytes all show.
namespace dapple::bench {

void fill_payload(std::span<std::byte> bytes, std::uint64_t message);

// Throws, naming the first wrong byte.
void verify_payload(std::span<const std::byte> bytes, std::uint64_t message);

// Each atomic adds one to a word that starts at zero, so its result is its own number.
void verify_atomic_result(std::span<const std::byte> result, std::uint64_t message);

}  // namespace dapple::bench
