#pragma once

#include <dat2/dat_redirection.h>

#include <cstdint>

#include "adapter/error.h"

namespace dapple::registry {

// Nothing is mapped this low. It covers null, and the indices that other registries hand out.
inline constexpr std::uintptr_t kLowestHandle = 4096;

// Calls an entry in the table of the provider that made `handle`, which is not too low. It is not
// noexcept, since that would need a frame; providers are C and do not throw.
template <auto Entry, typename... Arguments>
[[gnu::always_inline]] inline DAT_RETURN call_provider(DAT_HANDLE handle, Arguments... arguments) {
    const DAT_PROVIDER* table = DAT_HANDLE_TO_PROVIDER(handle);
    if (table->*Entry == nullptr) [[unlikely]] {
        return failure(DAT_NOT_IMPLEMENTED);
    }
    // The test and the jump then each read the entry in place, which saves loading it.
    asm("" : "+r"(table));
    return (table->*Entry)(handle, arguments...);
}

// The same, for any handle.
template <auto Entry, DAT_RETURN_SUBTYPE IfBad, typename... Arguments>
DAT_RETURN dispatch(DAT_HANDLE handle, Arguments... arguments) {
    if (reinterpret_cast<std::uintptr_t>(handle) < kLowestHandle) {
        return failure(DAT_INVALID_HANDLE, IfBad);
    }
    return call_provider<Entry>(handle, arguments...);
}

}  // namespace dapple::registry
