#pragma once

#include <atomic>
#include <span>
#include <string>

#include "base/non_movable.h"

// Shared libraries that are loaded when they are first wanted, so that a host can do without them.
namespace dapple {

// One of such a library's symbols. It is null until the library is loaded.
class Import : NonMovable {
public:
    explicit constexpr Import(const char* name) noexcept : name_(name) {}

    const char* name() const noexcept { return name_; }
    bool is_found() const noexcept { return address() != nullptr; }

    // Looks in the whole process, as the dynamic linker would, so that a preloaded library's
    // definition or the program's own still comes first.
    bool look_up() noexcept;

protected:
    // Relaxed: OptionalLibrary::load() orders it.
    void* address() const noexcept { return address_.load(std::memory_order_relaxed); }

private:
    const char* name_;
    std::atomic<void*> address_ = nullptr;
};

// It is called like the function itself.
template <typename Function>
class ImportedFunction : public Import {
public:
    using Import::Import;

    // NOLINTNEXTLINE(google-explicit-constructor): a call goes through this conversion
    operator Function*() const noexcept { return reinterpret_cast<Function*>(address()); }
};

// Each takes a name from a library's list of functions. The first defines a stand-in of that name
// in the current namespace, with the type that the library's header declares.
// NOLINTBEGIN(bugprone-macro-parentheses): the name is being declared
#define DAPPLE_IMPORT(name) \
    inline constinit ::dapple::ImportedFunction<decltype(::name)> name{#name};
// NOLINTEND(bugprone-macro-parentheses)
#define DAPPLE_IMPORT_ADDRESS(name) &(name),

// For a constinit variable. The library is never unloaded.
class OptionalLibrary : NonMovable {
public:
    struct Names {
        const char* soname;
        const char* debian_package;
        const char* enterprise_linux_package;
    };

    // An old release of the library may lack the `newer` symbols.
    constexpr OptionalLibrary(Names names, std::span<Import* const> required,
                              std::span<Import* const> newer = {}) noexcept
        : names_(names), required_(required), newer_(newer) {}

    // Returns nothing once every required symbol can be used, and otherwise the cause and the
    // remedy. A lack of descriptors or memory throws. After a failure the next call tries again.
    [[nodiscard]] std::string load();

private:
    std::string packages() const;

    const Names names_;
    const std::span<Import* const> required_;
    const std::span<Import* const> newer_;
    std::atomic<bool> is_loaded_ = false;
};

}  // namespace dapple
