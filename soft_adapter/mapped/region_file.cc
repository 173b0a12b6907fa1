#include "soft_adapter/mapped/region_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/shared_file.h"

namespace dapple::soft::mapped {
namespace {

constexpr const char* kLabel = "dapple-regions";
constexpr std::string_view kNameInMap = "/memfd:dapple-regions ";

// Writing implies reading on every processor that Linux runs on, and hardly a program asks for
// this. It tells views from the program's pages, in a process that is its own peer.
constexpr int kViewProtection = PROT_WRITE;

// Sequentially consistent: the second is set before such a view can be seen in the map.
std::atomic<std::uint64_t> own_inode = 0;
std::atomic<bool> has_viewed_own = false;

struct stat status_of(const Fd& file) noexcept {
    struct stat status {};
    ::fstat(file.get(), &status);
    return status;
}

}  // namespace

bool RegionFile::is_within_limit() noexcept { return SharedFile::size_limit() >= kBytes; }

RegionFile::RegionFile() : file_(Fd::uninherited(SharedFile::create_unmapped(kLabel, kBytes))) {
    own_inode = inode_ = status_of(file_).st_ino;
    has_viewed_own = false;
}

std::optional<std::uint64_t> RegionFile::new_shift(PageRange pages) noexcept {
    if (next_arena_ == kBytes) return std::nullopt;
    return std::exchange(next_arena_, next_arena_ + kArenaBytes) + kLongestRun - pages.begin;
}

std::optional<std::uint64_t> RegionFile::new_list() noexcept {
    if (next_list_ == kFirstArena) return std::nullopt;
    return std::exchange(next_list_, next_list_ + kListBytes);
}

PageRange RegionFile::room_around(std::uint64_t address, std::uint64_t shift) noexcept {
    const std::uint64_t below = (address + shift) % kArenaBytes;
    return {address - std::min(address, below), address + kArenaBytes / 2 - below};
}

bool RegionFile::backs(const Vma& vma) const noexcept {
    return vma.is_shared && vma.inode == inode_ && vma.name().starts_with(kNameInMap) &&
           !(vma.protection == kViewProtection && has_viewed_own);
}

bool RegionFile::once_backed(const Vma& vma) noexcept {
    return !vma.is_shared && vma.name().starts_with(kNameInMap);
}

void RegionFile::discard(std::uint64_t offset, std::uint64_t size) const noexcept {
    if (forks_under_way != 0 && offset >= kFirstArena) return;
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                static_cast<off_t>(size));
}

void RegionFile::discard_all_but(const std::set<std::uint64_t>& arenas) const noexcept {
    std::uint64_t gap = kFirstArena;
    for (const std::uint64_t arena : arenas) {
        if (arena > gap) discard(gap, arena - gap);
        gap = arena + kArenaBytes;
    }
    if (next_arena_ > gap) discard(gap, next_arena_ - gap);
}

std::uint64_t RegionFile::bytes_held() const noexcept {
    return static_cast<std::uint64_t>(status_of(file_).st_blocks) * S_BLKSIZE;
}

bool RegionFile::is_sound(const Fd& file) noexcept try {
    return file && SharedFile::sealed_size(file, kBytes, kBytes) != 0;
} catch (const std::exception&) {
    return false;
}

Mapping RegionFile::view(const Fd& file, const Placement& placement) noexcept {
    const std::uint64_t size = placement.pages.size();
    if (size == 0 || size > kArenaBytes || placement.offset > kBytes - size) return {};
    if (status_of(file).st_ino == own_inode) has_viewed_own = true;
    return Mapping::uninherited_part(file, placement.offset, size, kViewProtection);
}

}  // namespace dapple::soft::mapped
