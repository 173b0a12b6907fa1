#include "base/optional_library/optional_library.h"

#include <dlfcn.h>

#include <cerrno>
#include <string_view>
#include <system_error>

#include "base/fork_guard.h"
#include "base/quoting.h"

namespace dapple {
namespace {

// dlopen does not set errno, but its message ends with the error's text.
void throw_if_loader_ran_short(std::string_view message) {
    for (const int error : {EMFILE, ENFILE, ENOMEM}) {
        if (message.ends_with(std::generic_category().message(error))) {
            throw std::system_error(error, std::generic_category(), "dlopen");
        }
    }
}

}  // namespace

bool Import::look_up() noexcept {
    void* found = ::dlsym(RTLD_DEFAULT, name_);
    if (found == nullptr) ::dlerror();  // or the program's next dlerror() would report it
    address_.store(found, std::memory_order_relaxed);
    return found != nullptr;
}

// Threads may race through this, and all store the same addresses. A mutex could deadlock with the
// loader's own, which is held while a library's constructor opens an IA.
std::string OptionalLibrary::load() {
    // Pairs with the release below, which publishes the addresses.
    if (is_loaded_.load(std::memory_order_acquire)) return {};

    const ForkGuard no_fork;
    // Global, so that Import::look_up() and an interposer's RTLD_NEXT find its symbols.
    if (::dlopen(names_.soname, RTLD_NOW | RTLD_GLOBAL) == nullptr) {
        const char* message = ::dlerror();
        const std::string cause = message != nullptr ? message : "";
        throw_if_loader_ran_short(cause);
        return names_.soname + (" cannot be loaded (" + quoted_text(cause)) + "). Install " +
               packages();
    }
    for (Import* symbol : required_) {
        if (symbol->look_up()) continue;
        return std::string(names_.soname) + " has no " + symbol->name() + ". Install a newer " +
               packages();
    }
    for (Import* symbol : newer_) symbol->look_up();
    is_loaded_.store(true, std::memory_order_release);
    return {};
}

std::string OptionalLibrary::packages() const {
    return std::string(names_.debian_package) + " on Debian, or " +
           names_.enterprise_linux_package + " on Enterprise Linux.";
}

}  // namespace dapple
