#include "soft_adapter/mapped/region_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/shared_file.h"

namespace dapple::soft::mapped {
namespace {

constexpr const char* kLabel = "dapple-regions";
constexpr std::string_view kNameInMap = "/memfd:dapple-regions ";

// Writing implies reading on every processor that Linux runs on, and no program asks for this.
constexpr int kViewProtection = PROT_WRITE;

}  // namespace

bool RegionFile::is_within_limit() noexcept { return SharedFile::size_limit() >= kBytes; }

RegionFile::RegionFile() : file_(Fd::uninherited(SharedFile::create_unmapped(kLabel, kBytes))) {
    struct stat status {};
    checked(::fstat(file_.get(), &status), "fstat");
    inode_ = status.st_ino;
}

std::optional<std::uint64_t> RegionFile::new_shift(PageRange pages) noexcept {
    if (next_arena_ == kBytes) return std::nullopt;
    return std::exchange(next_arena_, next_arena_ + kArenaBytes) + kLongestRun - pages.begin;
}

PageRange RegionFile::room_around(std::uint64_t address, std::uint64_t shift) noexcept {
    const std::uint64_t below = (address + shift) % kArenaBytes;
    return {address - std::min(address, below), address + kArenaBytes / 2 - below};
}

bool RegionFile::backs(const Vma& vma) const noexcept {
    return vma.is_shared && vma.inode == inode_ && vma.name().starts_with(kNameInMap) &&
           vma.protection != kViewProtection;
}

bool RegionFile::once_backed(const Vma& vma) noexcept {
    return !vma.is_shared && vma.name().starts_with(kNameInMap);
}

void RegionFile::discard(std::uint64_t offset, std::uint64_t size) const noexcept {
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                static_cast<off_t>(size));
}

bool RegionFile::is_sound(const Fd& file) noexcept try {
    return file && SharedFile::sealed_size(file, kBytes, kBytes) != 0;
} catch (const std::exception&) {
    return false;
}

Mapping RegionFile::view(const Fd& file, const Placement& placement) noexcept {
    const std::uint64_t size = placement.pages.size();
    if (size == 0 || size > kArenaBytes || placement.offset > kBytes - size) return {};
    return Mapping::uninherited_part(file, placement.offset, size, kViewProtection);
}

}  // namespace dapple::soft::mapped
