#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace dapple::test {

// What this process holds of the things that a library could leave behind.
struct Census {
    static Census take() {
        return {count_entries("/proc/self/fd"), count_entries("/proc/self/task"),
                count_shared_mappings()};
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
