#pragma once

#include <string>

// The libraries that belong with this command, and those that the dynamic loader would pick.
// Every path is absolute and has no symbolic link in it, so that two can be compared.
namespace dapple::installation {

struct Library {
    const char* name;
    const char* package;  // where Bazel builds it
};

inline constexpr Library kDat2{"libdat2.so.2", "dapl/registry"};
inline constexpr Library kDat1{"libdat.so.1", "dapl/dat1"};
inline constexpr Library kRedirector{"libdapple-run.so", "tool/run"};

// The build defines it, from the file VERSION.
const char* version();

// In the lib/ beside this command's bin/, or in the same bazel-bin. Empty if it is missing.
std::string own_path(const Library& library);

// What a program with no RPATH gets in this environment. Empty if it gets none.
std::string usual_path(const Library& library);

// Whether a program, given by its path, is linked with the one ahead of the other, or without it.
bool links_ahead(const std::string& program, const Library& one, const Library& other);

// The libdat2 that this process runs on. Only LD_PRELOAD can make it another than its own.
std::string loaded_path();

// Says so on stderr if LD_PRELOAD has done that, or if LD_LIBRARY_PATH has tried to.
void report_other_library();

}  // namespace dapple::installation
