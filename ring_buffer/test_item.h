#pragma once

#include <cstdint>

namespace dapple::ring_buffer {

// The checksum shows a copy that mixes two items.
struct Item {
    std::uint64_t producer;
    std::uint64_t serial;
    std::uint64_t checksum;

    static Item make(std::uint64_t producer, std::uint64_t serial) {
        return {producer, serial, ~(producer << 40 ^ serial)};
    }
    bool intact() const { return checksum == make(producer, serial).checksum; }
};

}  // namespace dapple::ring_buffer
