#pragma once

#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/fd.h"
#include "base/non_movable.h"

// Throw-away files for the tests and the benchmark.
namespace dapple::topology {

class ScratchFolder : NonMovable {
public:
    ScratchFolder() {
        if (::mkdtemp(path_.data()) == nullptr) throw_errno("mkdtemp");
    }
    ~ScratchFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::string& path() const { return path_; }
    std::string operator/(const std::string& name) const { return path_ + '/' + name; }

private:
    std::string path_ = std::filesystem::temp_directory_path() / "topology-XXXXXX";
};

inline Fd memory_file(std::string_view bytes = {}) {
    Fd file(checked(::memfd_create("scratch", MFD_CLOEXEC), "memfd_create"));
    if (!bytes.empty()) checked(::write(file.get(), bytes.data(), bytes.size()), "write");
    return file;
}

}  // namespace dapple::topology
