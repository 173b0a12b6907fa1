#pragma once

#include <sys/random.h>

#include <type_traits>

#include "base/fd.h"

namespace dapple {

// A value that nobody can predict, from the kernel.
template <typename T>
T random_value() {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= 256, "one call gives this much");
    T value{};
    checked(::getrandom(&value, sizeof value, 0), "getrandom");
    return value;
}

}  // namespace dapple
