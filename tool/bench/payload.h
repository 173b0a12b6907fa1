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

}  // namespace dapple::bench
