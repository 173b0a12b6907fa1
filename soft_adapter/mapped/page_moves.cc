#include "soft_adapter/mapped/page_moves.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <optional>

#include "base/kernel.h"
#include "base/solitude.h"
#include "soft_adapter/mapped/store_trap.h"

// These make system calls directly. MPIs and sanitizers replace libc's functions with their own,
// which would use the heap in the middle of a move, or take it for new memory.
namespace dapple::soft::mapped {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

bool replace(PageRange pages, int flags, int file, std::uint64_t offset) noexcept {
    return ::syscall(SYS_mmap, pages.begin, pages.size(), kReadWrite,
                     flags | MAP_FIXED | MAP_POPULATE, file, offset) != -1;
}

bool transfer(long call, PageRange pages, int file, std::uint64_t offset) noexcept {
    return ::syscall(call, file, pages.begin, pages.size(), offset) ==
           static_cast<long>(pages.size());
}

void protect(PageRange pages, int protection) noexcept {
    if (protection != kReadWrite) ::syscall(SYS_mprotect, pages.begin, pages.size(), protection);
}

// One call switches every thread to a private mapping, and copies each page as a store would.
// It does not tell if the copying failed; the advice does, since Linux 5.14.
bool detach(PageRange pages, int file, std::uint64_t offset) noexcept {
    return replace(pages, MAP_PRIVATE, file, offset) &&
           (::syscall(SYS_madvise, pages.begin, pages.size(), kernel::kPopulateWrite) == 0 ||
            errno == EINVAL);
}

}  // namespace

bool move_to_file(PageRange pages, const Fd& file, std::uint64_t offset,
                  const Fd& faults) noexcept {
    const Solitude solitude;
    std::optional<StoreTrap> trap;
    if (!solitude.is_complete() && !trap.emplace(faults, pages).is_set()) return false;
    return transfer(SYS_pwrite64, pages, file.get(), offset) &&
           replace(pages, MAP_SHARED, file.get(), offset);
}

bool copy_from_file(PageRange pages, int protection, const Fd& file,
                    std::uint64_t offset) noexcept {
    const int descriptor = file.get();  // `file` itself may be in those pages
    const bool is_private = (replace(pages, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) &&
                             transfer(SYS_pread64, pages, descriptor, offset)) ||
                            detach(pages, descriptor, offset);
    protect(pages, protection);
    return is_private;
}

bool detach_from_file(PageRange pages, int protection, const Fd& file,
                      std::uint64_t offset) noexcept {
    const bool is_private = detach(pages, file.get(), offset);
    protect(pages, protection);
    return is_private;
}

}  // namespace dapple::soft::mapped
