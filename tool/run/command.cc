#include "tool/run/command.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "base/fd.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "tool/inspect/mistakes.h"
#include "tool/support/installation.h"
#include "tool/support/text.h"

namespace dapple::run {
namespace {

using installation::kDat1;
using installation::kDat2;
using installation::kRedirector;

// As shells have them.
constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;

constexpr const char* kExamples = R"(
  dapple run -- ./program --its-option          on the IA that it asks for
  dapple run --adapter dapple-shm -- ./program  on this IA, whatever it asks for
  dapple run --hooks trace,perf -- ./program    and show what it does

The exit status is the program's; or 127 if it is not found, and 126 if it cannot be run.)";

struct Options {
    std::string adapter;
    std::string hooks;
    std::vector<std::string> program;
};

void prepend(const char* variable, std::vector<std::string> items) {
    const char* before = std::getenv(variable);
    if (before != nullptr && *before != '\0') items.emplace_back(before);
    checked(::setenv(variable, joined(items, ":").c_str(), 1), "setenv");
}

// The file that execvp() will pick. Empty if there is none.
std::string find_program(const std::string& name) {
    if (name.find('/') != std::string::npos) return name;
    const char* path = std::getenv("PATH");
    std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
    for (std::string folder; std::getline(folders, folder, ':');) {
        std::string file = (folder.empty() ? "." : folder) + '/' + name;
        struct stat status {};
        if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
        if (::access(file.c_str(), X_OK) == 0) return file;
    }
    return {};
}

// Another name for a folder, which holds while this process lives and whatever program it becomes.
std::string alias_of(const std::string& folder) {
    constexpr int kOutOfTheWay = 200;  // scripts pick low descriptors by number
    const Fd opened(checked(::open(folder.c_str(), O_PATH | O_CLOEXEC), "open"));
    int kept = ::fcntl(opened.get(), F_DUPFD, kOutOfTheWay);
    if (kept < 0) kept = checked(::dup(opened.get()), "dup");
    // Not getpid(): /proc may belong to another PID namespace.
    std::array<char, 32> process{};
    checked(::readlink("/proc/self", process.data(), process.size() - 1), "readlink");
    return "/proc/" + std::string(process.data()) + "/fd/" + std::to_string(kept);
}

// What goes into the loader's variables, which have no way to escape a character.
class LoaderLists {
public:
    void add(const std::string& path) {
        const std::size_t slash = path.rfind('/');
        if (const std::string folder = path.substr(0, slash); folder != folder_) {
            folder_ = folder;
            preload_folder_ = has_any(folder, " :;$") ? alias_of(folder) : folder;
            search_.push_back(has_any(folder, ":;$") ? preload_folder_ : folder);
        }
        preload_.push_back(preload_folder_ + path.substr(slash));
    }

    // Only LD_PRELOAD beats a program's RPATH. LD_LIBRARY_PATH is what launchers pass on.
    void apply() const {
        prepend("LD_PRELOAD", preload_);
        prepend("LD_LIBRARY_PATH", search_);
        // A program that was built with ASan would refuse to start after any preloaded library.
        prepend("ASAN_OPTIONS", {"verify_asan_link_order=0"});
    }

private:
    static bool has_any(const std::string& text, const char* letters) {
        return text.find_first_of(letters) != std::string::npos;
    }

    std::string folder_;
    std::string preload_folder_;
    std::vector<std::string> preload_;
    std::vector<std::string> search_;
};

void put_own_libraries_first(const std::string& program) {
    // The two define the same names, and a reference with no symbol version takes the first.
    std::array libraries = {kDat2, kDat1, kRedirector};
    if (!program.empty() && installation::links_ahead(program, kDat1, kDat2)) {
        std::swap(libraries[0], libraries[1]);
    }
    LoaderLists lists;
    for (const installation::Library& library : libraries) {
        const std::string path = installation::own_path(library);
        if (path.empty()) {
            throw std::runtime_error(std::string(library.name) +
                                     " is not in the lib/ beside this command's bin/. Move an "
                                     "installation whole, or install again.");
        }
        lists.add(path);
    }
    lists.apply();
}

// The flag stands for the variable. A mistake in it stops the run, since it was typed just now.
void set_from_flag(const char* flag, const std::string& value, const settings::Setting& setting) {
    if (value.empty()) return;
    const std::string mistake = inspect::mistake_in(setting, flag, value);
    if (!mistake.empty()) throw std::invalid_argument(mistake);
    checked(::setenv(setting.name, value.c_str(), 1), "setenv");
}

// With no process in between, signals and the exit status need no passing on.
[[noreturn]] void become(std::vector<std::string> program, bool is_found) {
    std::vector<char*> arguments;
    arguments.reserve(program.size() + 1);
    for (std::string& argument : program) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    ::execvp(arguments.front(), arguments.data());

    const int error = errno;
    const bool is_missing = error == ENOENT || error == ENOTDIR;
    const char* cause =
        is_missing && is_found ? "its interpreter is missing" : std::strerror(error);
    throw cli::Failure(is_missing ? kExitNotFound : kExitCannotExecute,
                       "cannot run " + quoted_text(program.front()) + ": " + cause);
}

void run(const Options& options) {
    set_from_flag("--adapter", options.adapter, settings::kAdapter);
    set_from_flag("--hooks", options.hooks, settings::kHooks);
    inspect::report_mistakes();
    const std::string file = find_program(options.program.front());
    put_own_libraries_first(file);
    become(options.program, ::access(file.c_str(), F_OK) == 0);
}

}  // namespace

void add_command(cli::Command top) {
    const cli::Command command =
        top.add_command("run", "Run an unmodified program on this installation");
    auto& options = command.make<Options>();
    command.set_examples(kExamples);
    command.add_option("--adapter", options.adapter, "The built-in IA that every open gets")
        .call_value("IA");
    command
        .add_option("--hooks", options.hooks,
                    "Layers over every DAT call: trace, perf, fault or a library's path")
        .call_value("LIST");
    command.add_program(options.program, "The program and its arguments, after --");
    command.set_action([&options] { run(options); });
}

}  // namespace dapple::run
