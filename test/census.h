#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>

namespace dapple::test {

// What this process holds of the things that a library could leave behind.
struct Census {
    static Census take() {
        return {count_entries("/proc/self/fd"), count_threads(), count_shared_mappings()};
    }

    bool operator==(const Census&) const = default;
    bool exceeds(const Census& other) const {
        return descriptors > other.descriptors || threads > other.threads ||
               shared_mappings > other.shared_mappings;
    }

    std::size_t descriptors;
    std::size_t threads;
    std::size_t shared_mappings;

private:
    static std::size_t count_entries(const char* folder) {
        return std::distance(std::filesystem::directory_iterator(folder), {});
    }

    // A join returns while the kernel still lists the thread, which it has marked as exiting.
    static std::size_t count_threads() {
        constexpr unsigned kExiting = 0x4;  // PF_EXITING
        std::size_t count = 0;
        for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
            std::string stat;
            std::getline(std::ifstream(thread.path() / "stat"), stat);
            // The flags are the seventh field after the name.
            std::istringstream fields(stat.substr(stat.rfind(')') + 1));
            for (int skipped = 0; skipped < 6; ++skipped) fields >> stat;
            unsigned flags = 0;
            std::error_code gone;
            if (fields >> flags ? (flags & kExiting) == 0 : exists(thread.path(), gone)) ++count;
        }
        return count;
    }

    // Private ones cannot be counted: the kernel joins them, and malloc keeps its own.
    static std::size_t count_shared_mappings() {
        std::ifstream maps;
        maps.exceptions(std::ios::failbit);
        maps.open("/proc/self/maps");
        maps.exceptions({});
        std::size_t count = 0;
        for (std::string range, mode, rest; maps >> range >> mode && std::getline(maps, rest);) {
            if (mode.ends_with('s')) ++count;
        }
        return count;
    }
};

}  // namespace dapple::test
