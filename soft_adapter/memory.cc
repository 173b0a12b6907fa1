#include "soft_adapter/memory.h"

#include <sys/mman.h>

namespace dapple::soft {
namespace {

// Faults the pages in, as pinning them for a device would. That proves they are mapped with the
// access, and keeps page faults off the data path.
void require_accessible(void* address, std::uint64_t length, bool writable) {
    static const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
    const std::uintptr_t slack = reinterpret_cast<std::uintptr_t>(address) % page;
    void* start = static_cast<std::byte*>(address) - slack;
    const int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

    // Before Linux 5.14, only whether they are mapped can be told.
    static const bool can_populate = ::madvise(start, 0, MADV_POPULATE_READ) == 0;
    int result = 0;
    do {
        result = can_populate ? ::madvise(start, slack + length, advice)
                              : ::msync(start, slack + length, MS_ASYNC);
    } while (result != 0 && errno == EINTR);
    if (result != 0) throw Error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
}

}  // namespace

OwnedKey::~OwnedKey() {
    if (try_revoke()) return;
    // The copy in doubt has been cut short already, and no new one can start.
    engine_.keys().suspend(key_);
    engine_.keys().release(key_);
}

bool OwnedKey::try_revoke() noexcept {
    if (key_ != RemoteKey{} && !engine_.try_revoke(key_)) return false;
    key_ = {};
    return true;
}

void OwnedKey::revoke() {
    if (try_revoke()) return;
    throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE,
                "a peer is copying this memory and has neither finished nor stopped, so it stays "
                "registered; try again, or end that peer");
}

RemoteKey Window::bind(const adapter::Bind& bind, Origin binder) {
    if (bind.region == nullptr) {
        revoke();
        return {};
    }
    const Scope scope = scope_ == adapter::WindowScope::domain ? binder.domain : binder.queue_pair;
    OwnedKey fresh(engine_, engine_.keys().grant({bind.address, bind.length, bind.access, scope}));
    const auto entry = engine_.bound_windows.emplace(fresh.get(), this).first;
    try {
        revoke();
    } catch (...) {
        engine_.bound_windows.erase(entry);
        throw;
    }
    key_.swap(fresh);
    return key_.get();
}

void Window::revoke() {
    const RemoteKey key = key_.get();
    key_.revoke();
    engine_.bound_windows.erase(key);
}

bool Window::invalidate(Engine& engine, RemoteKey key, Origin origin) noexcept {
    const auto entry = engine.bound_windows.find(key);
    if (entry == engine.bound_windows.end() || !engine.keys().admits(key, origin) ||
        !entry->second->key_.try_revoke()) {
        return false;
    }
    engine.bound_windows.erase(entry);
    return true;
}

std::unique_ptr<adapter::Region> Domain::register_region(void* address, std::uint64_t length,
                                                         Access access) {
    require_accessible(address, length, (access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) != 0);
    return std::make_unique<Region>(
        engine_, Grant{reinterpret_cast<std::uint64_t>(address), length, access, scope_});
}

}  // namespace dapple::soft
