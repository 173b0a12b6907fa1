#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

#include "base/cpu.h"

namespace dapple {

struct DeleteCacheAligned {
    void operator()(void* items) const noexcept {
        ::operator delete (items, std::align_val_t{kCacheLinePair});
    }
};

// An array that shares no cache line with anything else, so threads that write to one each do not
// slow each other.
template <typename T>
using CacheAligned = std::unique_ptr<T[], DeleteCacheAligned>;

// Its items are left unset, and so cost only the pages in use.
template <typename T>
CacheAligned<T> make_cache_aligned(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= kCacheLinePair);
    const std::size_t pairs = (count * sizeof(T) + kCacheLinePair - 1) / kCacheLinePair;
    return CacheAligned<T>(
        static_cast<T*>(::operator new (pairs* kCacheLinePair, std::align_val_t{kCacheLinePair})));
}

}  // namespace dapple
