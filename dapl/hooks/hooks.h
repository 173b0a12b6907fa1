#pragma once

#include <dapple/hook.h>

#include <cstddef>
#include <optional>
#include <string_view>

// Layers between a program and its provider. docs/hooks.md describes them.
namespace dapple::hooks {

// What lies beneath all hooks. A hook asks its own questions here, where no other sees them.
struct Bottom {
    DAPPLE_CALLS calls;
    // How many events an EVD holds, if its provider can tell. DAT has no call for that.
    std::optional<std::size_t> (*events_waiting)(DAT_EVD_HANDLE evd) noexcept;
};

// Starts the hooks of a DAPPLE_HOOKS list, and returns the outermost one's calls. Call it once. If
// the list or a hook's settings are wrong, what it throws gives the cause and the remedy.
const DAPPLE_CALLS& stack(std::string_view list, const Bottom& bottom);

// Throws what stack() would of the list itself. It loads the libraries, but starts no hook.
void check_list(std::string_view list);

// The built-in hooks. `calls` has the entries of the next layer, and gets the hook's.
void start_trace(const Bottom& bottom, DAPPLE_CALLS& calls);
void start_perf(const Bottom& bottom, DAPPLE_CALLS& calls);
void start_fault(const Bottom& bottom, DAPPLE_CALLS& calls);

}  // namespace dapple::hooks
