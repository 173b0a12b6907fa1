#include "soft_adapter/memory.h"

#include "base/backoff.h"
#include "base/populate.h"

namespace dapple::soft {

OwnedKey::~OwnedKey() {
    if (try_revoke()) return;
    // The copy in doubt has been cut short already, and no new one can start.
    engine_.keys().release(key_);
}

bool OwnedKey::try_revoke() noexcept {
    if (key_ == RemoteKey{}) return true;
    engine_.keys().suspend(key_);
    Revocation revocation(engine_, key_);
    Revocation::Progress progress = revocation.advance();
    if (progress == Revocation::Progress::pending) {
        const Reactor::Unlocked unlocked(engine_.reactor());
        for (Backoff backoff; progress == Revocation::Progress::pending;) {
            backoff.pause();
            progress = revocation.advance();
        }
    }
    if (progress == Revocation::Progress::in_doubt) return false;
    engine_.keys().release(std::exchange(key_, {}));
    return true;
}

void OwnedKey::revoke() {
    const bool was_live = engine_.keys().is_live(key_);
    if (try_revoke()) return;
    if (was_live) engine_.keys().restore(key_);
    throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE,
                "a peer is copying this memory and has neither finished nor stopped, so it stays "
                "registered; try again, or end that peer");
}

void Region::Pages::claim(RemoteKey key, const Grant& grant) {
    mapped::SharedPages* pages = engine_.shared_pages();
    if (pages == nullptr) return;
    const Reactor::Unlocked unlocked(engine_.reactor());
    claim_ = std::make_unique<mapped::SharedPages::Claim>(*pages, engine_.exporter(), key,
                                                          grant.address, grant.length);
}

void Region::Pages::release() noexcept {
    if (!claim_) return;
    const Reactor::Unlocked unlocked(engine_.reactor());
    claim_.reset();
}

Region::Region(Engine& engine, const Grant& grant)
    : engine_(engine), pages_(engine), key_(engine, engine.keys().grant(grant)) {
    pages_.claim(key_.get(), grant);
}

void Region::revoke() {
    {
        const Reactor::Unlocked unlocked(engine_.reactor());
        engine_.scheduler().catch_up();
    }
    key_.revoke();
    pages_.release();
}

Window::Listing Window::unlist(RemoteKey key) noexcept {
    const std::lock_guard lock(engine_.window_keys_mutex);
    return engine_.window_keys.extract(key);
}

RemoteKey Window::bind(const adapter::Bind& bind, Origin binder) {
    if (bind.region == nullptr) {
        revoke();
        return {};
    }
    const Scope scope = scope_ == adapter::WindowScope::domain ? binder.domain : binder.queue_pair;
    OwnedKey fresh(engine_, engine_.keys().grant({bind.address, bind.length, bind.access, scope}));
    {
        const std::lock_guard lock(engine_.window_keys_mutex);
        engine_.window_keys.insert(fresh.get());
    }
    try {
        revoke();
    } catch (...) {
        unlist(fresh.get());
        throw;
    }
    key_.swap(fresh);
    return key_.get();
}

// Off the list first, so that no peer suspends a key that is restored or given to another.
void Window::revoke() {
    Listing listing = unlist(key_.get());
    try {
        key_.revoke();
    } catch (...) {
        const std::lock_guard lock(engine_.window_keys_mutex);
        engine_.window_keys.insert(std::move(listing));
        throw;
    }
}

bool Window::invalidate(Engine& engine, RemoteKey key, Origin origin,
                        std::optional<Revocation>& revocation) noexcept {
    const std::lock_guard lock(engine.window_keys_mutex);
    KeyTable& keys = engine.keys();
    if (!engine.window_keys.contains(key) || !keys.admits(key, origin)) return false;
    const bool is_for_this_queue_pair = keys.admits(key, {origin.queue_pair, origin.queue_pair});
    engine.window_keys.erase(key);
    keys.suspend(key);
    revocation.emplace(engine, key, is_for_this_queue_pair);
    return true;
}

std::unique_ptr<adapter::Region> Domain::register_region(void* address, std::uint64_t length,
                                                         Access access) {
    {
        const Reactor::Unlocked unlocked(engine_.reactor());
        // That also keeps page faults off the data path.
        if (!populate(address, length, (access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) != 0)) {
            throw Error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
        }
    }
    return std::make_unique<Region>(
        engine_, Grant{reinterpret_cast<std::uint64_t>(address), length, access, scope_});
}

}  // namespace dapple::soft
