#pragma once

#include <dapple/hook.h>

#include <cstdint>

// How an exported call reaches the hooks, at no cost while there are none.
//
// Every call must turn away a null handle in any case. It compares the handle with a variable
// rather than a constant, and hooks raise that variable until every handle takes the same side
// road. So no handle is wrapped, and those in events, queries and agents need no translating.
namespace dapple::registry {

// Not atomic, which would cost an instruction. Its one write precedes the first open's return, and
// so any call on a valid handle.
[[gnu::visibility("hidden")]] extern std::uintptr_t lowest_direct_handle;

[[gnu::always_inline]] inline bool goes_direct(DAT_HANDLE handle) noexcept {
    return reinterpret_cast<std::uintptr_t>(handle) >= lowest_direct_handle;
}

// The calls of the first hook, or with none the registry's own. The first use starts the hooks.
const DAPPLE_CALLS& outermost();

// Each file enters the registry's own calls, which lie beneath all hooks.
void enter_extension_calls(DAPPLE_CALLS& calls);
void enter_forwarded_calls(DAPPLE_CALLS& calls);
void enter_registry_calls(DAPPLE_CALLS& calls);

// Calls a provider's extension entry, with the arguments after `op` as its list.
DAT_RETURN call_with_list(DAT_HANDLE_EXTENDEDOP_FUNC entry, DAT_HANDLE handle, DAT_EXTENDED_OP op,
                          ...);

}  // namespace dapple::registry
