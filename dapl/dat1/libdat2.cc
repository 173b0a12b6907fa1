#include "dapl/dat1/libdat2.h"

#include <dlfcn.h>

#include <atomic>
#include <climits>
#include <cstdlib>
#include <string>

#include "base/log.h"
#include "base/quoting.h"

namespace dapple::dat1 {
namespace {

// Links are followed, so that one to libdat.so.1 from any folder is enough.
std::string neighbour_path() {
    Dl_info self{};
    ::dladdr(reinterpret_cast<void*>(&neighbour_path), &self);
    char resolved[PATH_MAX];
    const std::string path = ::realpath(self.dli_fname, resolved) ? resolved : self.dli_fname;
    return path.substr(0, path.rfind('/') + 1) + "libdat2.so.2";
}

struct Library {
    // Local, since its symbols have the names of this library's.
    Library() : handle(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
        if (handle == nullptr) {
            problem = quoted_text(::dlerror());
        } else if (::dlsym(handle, "dapple_dat1_ia_open") == nullptr) {
            problem = quoted_text(path) + " is not Dapple's";
            ::dlclose(handle);
            handle = nullptr;
        }
    }

    std::string path = neighbour_path();
    void* handle;
    std::string problem;
};

// Never destroyed: programs call DAT from their exit handlers.
const Library& library() {
    static const auto& library = *new Library;
    return library;
}

}  // namespace

void* find_in_libdat2(const char* symbol) noexcept {
    return library().handle != nullptr ? ::dlsym(library().handle, symbol) : nullptr;
}

DAT2_RETURN report_no_libdat2() noexcept {
    static std::atomic_flag reported;
    // Relaxed: it guards nothing but the message.
    if (!reported.test_and_set(std::memory_order_relaxed)) {
        log_problem("libdat.so.1 needs Dapple's libdat2.so.2 in the same folder: %s",
                    library().problem.c_str());
    }
    return DAT2_CLASS_ERROR | DAT2_PROVIDER_NOT_FOUND;
}

}  // namespace dapple::dat1
