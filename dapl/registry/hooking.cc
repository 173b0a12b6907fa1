#include "dapl/registry/hooking.h"

#include <atomic>
#include <exception>
#include <limits>
#include <string>

#include "base/fork_guard.h"
#include "base/log.h"
#include "base/settings.h"
#include "dapl/hooks/hooks.h"
#include "dapl/provider.h"
#include "dapl/registry/dispatch.h"

namespace dapple::registry {
namespace {

constinit hooks::Bottom bottom{.calls = {.size = sizeof(DAPPLE_CALLS)},
                               .events_waiting = Provider::events_waiting};

template <typename... Arguments>
DAT_RETURN refuse(Arguments...) {
    return failure(DAT_INVALID_PARAMETER);
}

const DAPPLE_CALLS& start() try {
    enter_extension_calls(bottom.calls);
    enter_forwarded_calls(bottom.calls);
    enter_registry_calls(bottom.calls);
    const std::string list = settings::text(settings::kHooks);
    if (list.empty()) return bottom.calls;

    read_log_settings();
    const DAPPLE_CALLS& calls = hooks::stack(list, bottom);
    if (&calls != &bottom.calls) lowest_direct_handle = std::numeric_limits<std::uintptr_t>::max();
    return calls;
} catch (const std::exception& error) {
    // To run on without them would pass for a test that had met no fault.
    log_problem("no IA will open: %s", error.what());
    bottom.calls.ia_open = refuse;
    bottom.calls.ib_open_query = refuse;
    return bottom.calls;
}

}  // namespace

constinit std::uintptr_t lowest_direct_handle = kLowestHandle;

const DAPPLE_CALLS& outermost() {
    // Acquire and release, for the table that it points at.
    static constinit std::atomic<const DAPPLE_CALLS*> started = nullptr;
    if (const DAPPLE_CALLS* calls = started.load(std::memory_order_acquire)) return *calls;

    const ForkGuard no_fork;
    static const DAPPLE_CALLS& calls = start();
    started.store(&calls, std::memory_order_release);
    return calls;
}

}  // namespace dapple::registry
