#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "soft_adapter/mapped/memory_map.h"
#include "soft_adapter/mapped/page_ledger.h"
#include "soft_adapter/mapped/region_file.h"

namespace dapple::soft::mapped {

// The process's memory and its region file, and moves between the two. The program may have
// unmapped, remapped or protected any page since we last looked, so the kernel is asked each time.
class AddressSpace {
public:
    // Pages that a region may share with peers.
    struct Stretch {
        PageRange pages;
        std::uint64_t shift;  // 0 if they are private, and can be moved
    };

    enum class Company : bool { none_expected, others_at_work };
    // It is asked just before those pages move.
    using CompanyIn = std::function<Company(PageRange)>;

    // Throws if the file cannot be made or the map cannot be read.
    AddressSpace();

    RegionFile& file() noexcept { return file_; }

    // In order. It leaves out stacks, files, others' shared memory, and all but read-write pages.
    std::vector<Stretch> survey(PageRange pages) const;

    // False if moves have come to use too much of vm.max_map_count.
    bool has_room_for_move() noexcept;
    // See move_to_file().
    bool share(PageRange pages, std::uint64_t shift) noexcept;

    // Makes what was moved from those addresses private, wherever it is now, and empties its place
    // in the file. With `is_last`, the next page was not moved with them. False if memory is short,
    // and some of it is still shared.
    bool take_back(PageRange pages, std::uint64_t shift, bool is_last,
                   const CompanyIn& company_in) noexcept;

    // Empties the arenas that nothing uses, if the file has grown enough to pay for the search. A
    // private mapping of the file fills a page of it with each fault, and a fork puts off discards.
    void sweep(PageLedger& ledger) noexcept;

    // In a forked child, makes all the parent's shared pages its own.
    void part_from_parent() noexcept;

private:
    bool make_private(const Vma& vma, PageRange pages, Company company) noexcept;

    RegionFile file_;
    MemoryMap map_;
    Fd faults_;
    std::uint64_t moves_before_count_ = 0;
    std::uint64_t least_held_ = 0;  // by the file, since the last sweep
    bool has_room_ = false;
};

}  // namespace dapple::soft::mapped
