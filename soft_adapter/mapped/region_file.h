#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <set>

#include "base/fd.h"
#include "soft_adapter/mapped/memory_map.h"

namespace dapple::soft::mapped {

// Where in the file a region's mapped pages lie.
struct Placement {
    PageRange pages;       // at the owner's addresses
    std::uint64_t offset;  // of the first
};

// The one memory file of a process that holds the pages of all its mapped regions. Peers get its
// descriptor when they connect, so a new region needs no word with them.
//
// It is as long as a file can be, and nearly all holes. Pages that are registered together get an
// arena, where they lie as they do in the address space, so an overlapping region can add to them
// on either side. No arena is used twice, so a late store cannot reach a later region. The upper
// half of each stays empty, so a mapping that mremap extends finds zeros there.
class RegionFile {
public:
    static constexpr std::uint64_t kArenaBytes = std::uint64_t{1} << 36;
    static constexpr std::uint64_t kLongestRun = kArenaBytes / 4;
    static constexpr std::uint64_t kListBytes = std::uint64_t{1} << 30;
    static constexpr std::uint64_t kBytes = (std::uint64_t{1} << 63) - kArenaBytes;

    // False under any `ulimit -f`, which the kernel enforces on this file with a fatal signal.
    static bool is_within_limit() noexcept;

    // What to add to those pages' addresses to get their offsets in a new arena. It is never 0.
    std::optional<std::uint64_t> new_shift(PageRange pages) noexcept;
    // The addresses that the arena of a page has room for.
    static PageRange room_around(std::uint64_t address, std::uint64_t shift) noexcept;
    static std::uint64_t arena_of(std::uint64_t offset) noexcept {
        return offset - offset % kArenaBytes;
    }
    // Room for an IA's list of its regions, below the arenas.
    std::optional<std::uint64_t> new_list() noexcept;

    RegionFile();

    const Fd& descriptor() const noexcept { return file_; }

    // Whether it shares the program's pages through this file.
    bool backs(const Vma& vma) const noexcept;
    // Whether it is a private mapping of such a file, which serves as anonymous memory.
    static bool once_backed(const Vma& vma) noexcept;

    // Gives the pages back to the system, unless a forked child may still be copying them.
    void discard(std::uint64_t offset, std::uint64_t size) const noexcept;
    void discard_all_but(const std::set<std::uint64_t>& arenas) const noexcept;
    std::uint64_t bytes_held() const noexcept;

    // Sequentially consistent: a fork that a discard does not see comes after the pages' return.
    static inline std::atomic<unsigned> forks_under_way = 0;

    // The peer's side. Whether a descriptor is such a file, and a mapping of it that backs() does
    // not take for the program's own. That is empty after a failure.
    static bool is_sound(const Fd& file) noexcept;
    static Mapping view(const Fd& file, const Placement& placement) noexcept;

private:
    static constexpr std::uint64_t kFirstArena = std::uint64_t{1} << 57;  // above any address

    Fd file_;
    std::uint64_t inode_ = 0;
    std::uint64_t next_arena_ = kFirstArena;
    std::uint64_t next_list_ = kListBytes;
};

}  // namespace dapple::soft::mapped
