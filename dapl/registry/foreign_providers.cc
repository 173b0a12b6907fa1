#include "dapl/registry/foreign_providers.h"

#include <dlfcn.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "adapter/error.h"
#include "base/process_wide.h"
#include "base/quoting.h"
#include "dapl/provider_info.h"
#include "dapl/registry/report.h"

namespace dapple::registry {
namespace {

struct Registration {
    DAT_PROVIDER_INFO info;
    const DAT_PROVIDER* table;
    unsigned leases = 0;
    DAT_PROVIDER_FINI_FUNC fini = nullptr;  // set if its library was initialised for a lease
};

using Registrations = std::list<Registration>;

// Never locked across a call to a provider.
constinit ProcessWide<Registrations> registrations;

// Held across a library's init and fini, so that no lease is taken halfway through either.
// Recursive, since a provider that is layered on another opens an IA from there.
class LifecycleLock : NonMovable {
    static constinit inline std::recursive_mutex mutex_;

    ForkGuard no_fork_;
    std::lock_guard<std::recursive_mutex> lock_{mutex_};
};

auto find(Registrations& all, const DAT_PROVIDER_INFO& info) {
    return std::ranges::find_if(
        all, [&](const Registration& other) { return same_ia(info, other.info); });
}

void release(Registration& registration) noexcept {
    const LifecycleLock lifecycle;
    Registration last{};
    {
        const auto all = registrations.lock();
        if (--registration.leases != 0 || registration.fini == nullptr) return;
        last = registration;
    }
    last.fini(&last.info);

    // The table is dead now, even if the library has not said so.
    const auto all = registrations.lock();
    const auto left = find(*all, last.info);
    if (left != all->end() && left->leases == 0) all->erase(left);
}

Lease lease(const DAT_PROVIDER_INFO& info, DAT_PROVIDER_FINI_FUNC fini) {
    const LifecycleLock lifecycle;
    Registrations::iterator found;
    {
        const auto all = registrations.lock();
        found = find(*all, info);
        if (found == all->end()) return nullptr;
        ++found->leases;
        if (fini != nullptr) found->fini = fini;
    }
    return {found->table, [found](const DAT_PROVIDER*) { release(*found); }};
}

template <typename Function>
Function symbol(void* library, const char* name) {
    return reinterpret_cast<Function>(::dlsym(library, name));
}

}  // namespace

void add_provider(const DAT_PROVIDER& table, const DAT_PROVIDER_INFO& info) {
    const auto all = registrations.lock();
    if (find(*all, info) != all->end()) throw Error(DAT_PROVIDER_ALREADY_REGISTERED);
    all->push_back({info, &table});
}

void remove_provider(const DAT_PROVIDER_INFO& info) {
    const auto all = registrations.lock();
    const auto found = find(*all, info);
    if (found == all->end()) {
        throw Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
    }
    if (found->leases != 0) throw Error(DAT_PROVIDER_IN_USE);
    all->erase(found);
}

std::vector<DAT_PROVIDER_INFO> added_providers() {
    const auto all = registrations.lock();
    std::vector<DAT_PROVIDER_INFO> infos;
    for (const Registration& registration : *all) {
        infos.push_back(registration.info);
    }
    return infos;
}

Lease lease_provider(const DAT_PROVIDER_INFO& info) { return lease(info, nullptr); }

Lease load_provider(const DAT_PROVIDER_INFO& info, const std::string& library,
                    const std::string& instance_data) {
    // Never unloaded: nothing says that its threads have ended once its IAs are closed.
    void* code = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (code == nullptr) {
        report_once("cannot load a provider that dat.conf names: " + quoted_text(::dlerror()) +
                    ". Install it, or set DAPPLE_ADAPTER to a built-in IA");
        return nullptr;
    }
    const auto init = symbol<DAT_PROVIDER_INIT_FUNC>(code, DAT_PROVIDER_INIT_FUNC_STR);
    const auto fini = symbol<DAT_PROVIDER_FINI_FUNC>(code, DAT_PROVIDER_FINI_FUNC_STR);

    const LifecycleLock lifecycle;
    if (Lease registered = lease_provider(info)) return registered;
    if (init == nullptr) {
        report_once(quoted_text(library) + " is not a DAT provider: it has no " +
                    DAT_PROVIDER_INIT_FUNC_STR + ". Correct its line in dat.conf");
        return nullptr;
    }
    init(&info, instance_data.c_str());
    if (Lease registered = lease(info, fini)) return registered;
    if (fini != nullptr) fini(&info);
    report_once(quoted_text(library) +
                " declined to serve an IA. Check the instance data of its lines in dat.conf");
    return nullptr;
}

}  // namespace dapple::registry
