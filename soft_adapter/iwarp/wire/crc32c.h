#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace dapple::soft::iwarp {

// The Castagnoli CRC of bytes that come in pieces.
class Crc32c {
public:
    // Uses the processor's instruction where there is one.
    void add(std::span<const std::byte> bytes) noexcept;
    void add_by_table(std::span<const std::byte> bytes) noexcept;

    std::uint32_t value() const noexcept { return ~state_; }

private:
    std::uint32_t state_ = ~std::uint32_t{0};
};

}  // namespace dapple::soft::iwarp
