#include "dapl/registry/foreign_providers.h"

#include <dlfcn.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "adapter/error.h"
#include "base/log.h"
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

struct State {
    // Held across a library's init and fini, so that no lease is taken halfway through either.
    // Recursive, since a provider that is layered on another opens an IA from there.
    std::recursive_mutex lifecycle_mutex;

    std::mutex mutex;  // guards the list; never held across a call to a provider
    std::list<Registration> registrations;
};

// Never destroyed: providers remove themselves from their own destructors, at exit.
State& state() {
    static auto& state = *new State;
    return state;
}

auto find(const DAT_PROVIDER_INFO& info) {
    return std::ranges::find_if(state().registrations, [&](const Registration& other) {
        return same_ia(info, other.info);
    });
}

void release(Registration& registration) noexcept {
    const std::lock_guard lifecycle(state().lifecycle_mutex);
    std::unique_lock lock(state().mutex);
    if (--registration.leases != 0 || registration.fini == nullptr) return;
    const Registration last = registration;
    lock.unlock();
    last.fini(&last.info);

    // The table is dead now, even if the library has not said so.
    lock.lock();
    if (const auto left = find(last.info); left != state().registrations.end()) {
        if (left->leases == 0) state().registrations.erase(left);
    }
}

Lease lease(const DAT_PROVIDER_INFO& info, DAT_PROVIDER_FINI_FUNC fini) {
    const std::lock_guard lifecycle(state().lifecycle_mutex);
    std::unique_lock lock(state().mutex);
    const auto found = find(info);
    if (found == state().registrations.end()) return nullptr;
    ++found->leases;
    if (fini != nullptr) found->fini = fini;
    lock.unlock();
    return {found->table, [found](const DAT_PROVIDER*) { release(*found); }};
}

template <typename Function>
Function symbol(void* library, const char* name) {
    return reinterpret_cast<Function>(::dlsym(library, name));
}

}  // namespace

void add_provider(const DAT_PROVIDER& table, const DAT_PROVIDER_INFO& info) {
    const std::lock_guard lock(state().mutex);
    if (find(info) != state().registrations.end()) throw Error(DAT_PROVIDER_ALREADY_REGISTERED);
    state().registrations.push_back({info, &table});
}

void remove_provider(const DAT_PROVIDER_INFO& info) {
    const std::lock_guard lock(state().mutex);
    const auto found = find(info);
    if (found == state().registrations.end()) {
        throw Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
    }
    if (found->leases != 0) throw Error(DAT_PROVIDER_IN_USE);
    state().registrations.erase(found);
}

std::vector<DAT_PROVIDER_INFO> added_providers() {
    const std::lock_guard lock(state().mutex);
    std::vector<DAT_PROVIDER_INFO> infos;
    for (const Registration& registration : state().registrations) {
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

    const std::lock_guard lifecycle(state().lifecycle_mutex);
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
