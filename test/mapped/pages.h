#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <string>

#include "test/faults/child.h"

// Memory to register, and what the kernel says of it.
namespace dapple::test {

inline const std::size_t kPage = ::getpagesize();

// Anonymous memory that starts with a pattern, between pages that keep it apart from any other.
class Pages {
public:
    explicit Pages(std::size_t count, unsigned pattern = 1);
    Pages(const Pages&) = delete;
    ~Pages();

    Bytes all() const { return bytes_; }
    Bytes pages(std::size_t first, std::size_t count) const {
        return {bytes_.data + first * kPage, count * kPage};
    }

private:
    Bytes bytes_;
};

// A letter for each page: S if it is on the region file, p if it is private, o for others' shared
// memory, and - if it is not mapped.
std::string sharing_of(Bytes bytes);
// Lines of /proc/self/maps that overlap it.
std::size_t count_vmas(Bytes bytes);
// This process's mappings of its peers' regions.
std::size_t count_views();
// The memory that its region files hold, less a few pages for their lists.
std::size_t bytes_in_region_files();

void forbid_direct_copies();

// These print the line that marks a skipped case.
bool lacks_mapping();
bool lacks_store_traps();

}  // namespace dapple::test
