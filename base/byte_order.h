#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

namespace dapple {

// A number as it travels on a wire. It converts to and from nothing by itself, so a value in one
// byte order cannot be passed where the other is meant.
template <std::unsigned_integral Host>
class BigEndian {
public:
    BigEndian() = default;
    explicit constexpr BigEndian(Host value) noexcept : raw_(swapped(value)) {}

    // For fields of C structures that hold network order in a plain integer.
    static constexpr BigEndian from_raw(Host raw) noexcept { return BigEndian(swapped(raw)); }
    constexpr Host raw() const noexcept { return raw_; }

    constexpr Host host() const noexcept { return swapped(raw_); }
    constexpr bool operator==(const BigEndian&) const = default;

private:
    static constexpr Host swapped(Host value) noexcept {
        if constexpr (std::endian::native == std::endian::big || sizeof(Host) == 1) {
            return value;
        } else if constexpr (sizeof(Host) == 2) {
            return __builtin_bswap16(value);
        } else if constexpr (sizeof(Host) == 4) {
            return __builtin_bswap32(value);
        } else {
            return __builtin_bswap64(value);
        }
    }

    Host raw_;
};

}  // namespace dapple
