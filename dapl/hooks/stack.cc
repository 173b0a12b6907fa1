#include <dlfcn.h>

#include <algorithm>
#include <list>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/quoting.h"
#include "base/spelling.h"
#include "dapl/hooks/hooks.h"
#include "dapl/hooks/text.h"

namespace dapple::hooks {
namespace {

// Either a built-in hook or a library's.
struct Hook {
    std::string_view name;
    void (*start)(const Bottom&, DAPPLE_CALLS&) = nullptr;
    decltype(&dapple_hook_init) init = nullptr;
};

constexpr Hook kBuiltIn[] = {{"trace", start_trace}, {"perf", start_perf}, {"fault", start_fault}};

[[noreturn]] void refuse(std::string_view name, const std::string& cause) {
    throw std::invalid_argument("DAPPLE_HOOKS names " + quoted_text(name) + ", " + cause);
}

// Never unloaded, since any thread may be inside it.
Hook load(std::string_view path) {
    void* library = ::dlopen(std::string(path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) refuse(path, "which does not load: " + quoted_text(::dlerror()));
    const auto init = reinterpret_cast<decltype(Hook::init)>(::dlsym(library, "dapple_hook_init"));
    if (init == nullptr) refuse(path, "which is not a hook: it has no dapple_hook_init");
    return {.name = path, .init = init};
}

Hook find(std::string_view name) {
    std::vector<std::string> names;
    for (const Hook& hook : kBuiltIn) {
        if (same_letters(name, hook.name)) return hook;
        names.emplace_back(hook.name);
    }
    if (name.find('/') != name.npos || name.find(".so") != name.npos) return load(name);
    refuse(name,
           "which is not trace, perf, fault, or the path of a library" + nearest_hint(name, names));
}

std::vector<Hook> find_all(std::string_view list) {
    std::vector<Hook> innermost_first;
    for (const std::string_view name : split(list, ',')) {
        if (name.empty()) continue;
        const Hook hook = find(name);
        for (const Hook& other : innermost_first) {
            if (other.start == hook.start && other.init == hook.init) {
                refuse(name, "which it has named already. A hook can be used only once");
            }
        }
        innermost_first.insert(innermost_first.begin(), hook);
    }
    return innermost_first;
}

}  // namespace

void check_list(std::string_view list) { find_all(list); }

const DAPPLE_CALLS& stack(std::string_view list, const Bottom& bottom) {
    const std::vector<Hook> innermost_first = find_all(list);
    // Never destroyed: each hook keeps a pointer to the table below its own.
    static auto& tables = *new std::list<DAPPLE_CALLS>;
    const DAPPLE_CALLS* below = &bottom.calls;
    for (const Hook& hook : innermost_first) {
        DAPPLE_CALLS& calls = tables.emplace_back(*below);
        if (hook.start != nullptr) {
            hook.start(bottom, calls);
        } else if (const DAT_RETURN status = hook.init(below, &calls)) {
            refuse(hook.name, "whose dapple_hook_init returned " + status_text(status));
        }
        below = &calls;
    }
    return *below;
}

}  // namespace dapple::hooks
