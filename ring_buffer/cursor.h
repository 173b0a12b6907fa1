#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace dapple::ring_buffer {

// An item's number, and the log2 of the size of its buffer. 58 bits last for decades. The word is
// even, which leaves its lowest bit to mark a grant of the bias.
struct Cursor {
    static constexpr std::uint64_t kStep = kCacheLine;  // so a mask turns the word into an offset

    explicit Cursor(std::uint64_t packed) noexcept : word(packed) {}
    Cursor(std::uint64_t number, unsigned order) noexcept
        : word(number * kStep + std::uint64_t{order} * 2) {}

    std::uint64_t number() const noexcept { return word / kStep; }
    unsigned order() const noexcept { return word % kStep / 2; }
    Cursor next() const noexcept { return Cursor{word + kStep}; }
    Cursor previous() const noexcept { return Cursor{word - kStep}; }

    std::uint64_t word;
};

}  // namespace dapple::ring_buffer
