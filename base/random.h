#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

namespace dapple {

// At most 256 bytes, which the kernel gives in one call.
void fill_randomly(std::span<std::byte> bytes);

// A value that nobody can predict, from the kernel.
template <typename T>
T random_value() {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= 256);
    T value{};
    fill_randomly(std::as_writable_bytes(std::span(&value, 1)));
    return value;
}

}  // namespace dapple
