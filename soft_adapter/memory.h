#pragma once

#include <optional>

#include "adapter/memory.h"
#include "soft_adapter/engine.h"
#include "soft_adapter/revocation.h"

namespace dapple::soft {

// Owns at most one key of an engine's table, under the control lock. Revoking gives that lock up
// while it waits.
class OwnedKey : NonMovable {
public:
    explicit OwnedKey(Engine& engine, RemoteKey key = {}) noexcept : engine_(engine), key_(key) {}
    ~OwnedKey();

    RemoteKey get() const noexcept { return key_; }
    // No byte moves under the key once this returns. If it throws, the key is as it was.
    void revoke();
    void swap(OwnedKey& other) noexcept { std::swap(key_, other.key_); }

private:
    bool try_revoke() noexcept;

    Engine& engine_;
    RemoteKey key_;
};

class Region final : public adapter::Region {
public:
    Region(Engine& engine, const Grant& grant);

    adapter::LocalKey local_key() const noexcept override {
        return adapter::LocalKey{adapter::value_of(key_.get())};
    }
    RemoteKey remote_key() const noexcept override { return key_.get(); }
    void revoke() override;

private:
    // Its pages, where regions are mapped. It gives up the control lock while they move.
    class Pages : dapple::NonMovable {
    public:
        explicit Pages(Engine& engine) noexcept : engine_(engine) {}
        ~Pages() { release(); }

        void claim(RemoteKey key, const Grant& grant);
        void release() noexcept;

    private:
        Engine& engine_;
        std::unique_ptr<mapped::SharedPages::Claim> claim_;
    };

    Engine& engine_;
    Pages pages_;  // they outlive the key
    OwnedKey key_;
};

class Window final : public adapter::Window {
public:
    Window(Engine& engine, adapter::WindowScope scope) noexcept
        : engine_(engine), scope_(scope), key_(engine) {}
    ~Window() override { unlist(key_.get()); }

    // Takes effect at once, which is earlier than DAT requires.
    RemoteKey bind(const adapter::Bind& bind, Origin binder);
    void revoke() override;

    // For a peer's send with invalidate, on the data path. False if that key is not one it may
    // invalidate. The key stays suspended, in its window's hands, until that is bound or freed.
    static bool invalidate(Engine& engine, RemoteKey key, Origin origin,
                           std::optional<Revocation>& revocation) noexcept;

private:
    using Listing = std::unordered_set<RemoteKey>::node_type;

    Listing unlist(RemoteKey key) noexcept;

    Engine& engine_;
    adapter::WindowScope scope_;
    OwnedKey key_;
};

class Domain final : public adapter::ProtectionDomain {
public:
    explicit Domain(Engine& engine) noexcept : engine_(engine), scope_(engine.new_scope()) {}

    Scope scope() const noexcept { return scope_; }

    std::unique_ptr<adapter::Region> register_region(void* address, std::uint64_t length,
                                                     Access access) override;
    std::unique_ptr<adapter::Window> create_window(adapter::WindowScope scope) override {
        return std::make_unique<Window>(engine_, scope);
    }

private:
    Engine& engine_;
    Scope scope_;
};

}  // namespace dapple::soft
