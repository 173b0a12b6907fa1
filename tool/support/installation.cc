#include "tool/support/installation.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <sstream>

#include "base/fd.h"
#include "base/log.h"
#include "base/quoting.h"
#include "tool/support/trial.h"

namespace dapple::installation {
namespace {

// Empty if there is no such file.
std::string real_path(const std::string& path) {
    std::array<char, PATH_MAX> real{};
    return ::realpath(path.c_str(), real.data()) != nullptr ? real.data() : "";
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

// What ldd would print: "\tNAME => PATH (ADDRESS)" for each library. None of their code is run.
std::vector<std::string> ask_loader(const std::string& program, const char* also_load = nullptr) {
    Dl_info loader{};
    if (::dladdr(reinterpret_cast<void*>(::getauxval(AT_BASE)), &loader) == 0) return {};
    const auto list = [&]() -> std::string {
        if (also_load != nullptr) {
            const char* preload = std::getenv("LD_PRELOAD");
            const std::string before = preload != nullptr ? preload + std::string(" ") : "";
            ::setenv("LD_PRELOAD", (before + also_load).c_str(), 1);
        }
        ::execl(loader.dli_fname, loader.dli_fname, "--list", program.c_str(), nullptr);
        throw_errno("running the dynamic loader");
    };
    return try_in_child(list).lines;
}

std::string first_in_library_path(const Library& library) {
    const char* path = std::getenv("LD_LIBRARY_PATH");
    std::istringstream folders(path != nullptr ? path : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
        std::string file = real_path((folder.empty() ? "." : folder) + '/' + library.name);
        if (!file.empty()) return file;
    }
    return {};
}

}  // namespace

std::string own_path(const Library& library) {
    const std::string top = folder_of(folder_of(real_path("/proc/self/exe")));
    const std::string installed = real_path(top + "/lib/" + library.name);
    return !installed.empty() ? installed
                              : real_path(top + '/' + library.package + '/' + library.name);
}

std::string usual_path(const Library& library) {
    for (std::string line : ask_loader("/bin/sh", library.name)) {
        if (!line.starts_with('\t')) continue;
        line = line.substr(1, line.rfind(" (") - 1);
        const std::string arrow = library.name + std::string(" => ");
        if (line.starts_with(arrow)) return real_path(line.substr(arrow.size()));
        // LD_PRELOAD has named it by a path, which may go on with a minor version.
        if (line.find('/' + std::string(library.name)) != std::string::npos) return real_path(line);
    }
    return {};
}

bool links_ahead(const std::string& program, const Library& one, const Library& other) {
    for (const std::string& line : ask_loader(program)) {
        if (line.find(one.name) != std::string::npos) return true;
        if (line.find(other.name) != std::string::npos) return false;
    }
    return false;
}

std::string loaded_path() {
    link_map* map = nullptr;
    void* library = ::dlopen(kDat2.name, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr || ::dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return {};
    return real_path(map->l_name);
}

void report_other_library() {
    const std::string own = own_path(kDat2);
    if (const std::string loaded = loaded_path(); loaded != own) {
        log_problem("running on %s, which is not this installation's library",
                    quoted_text(loaded).c_str());
    } else if (const std::string other = first_in_library_path(kDat2);
               !other.empty() && other != own) {
        log_problem(
            "LD_LIBRARY_PATH puts %s first, but this command keeps to %s. So does a program under "
            "'dapple run'.",
            quoted_text(other).c_str(), quoted_text(own).c_str());
    }
}

}  // namespace dapple::installation
