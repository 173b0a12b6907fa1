#include "soft_adapter/mapped/store_trap.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

namespace dapple::soft::mapped {
namespace {

// Not through libc's own function, which the program may have replaced with one that allocates.
template <typename Argument>
bool control(int faults, unsigned long request, Argument argument) noexcept {
    return ::syscall(SYS_ioctl, faults, request, &argument) == 0;
}

}  // namespace

Fd StoreTrap::open() noexcept {
    for (const int reach : {0, UFFD_USER_MODE_ONLY}) {
        Fd faults =
            Fd::uninherited(static_cast<int>(::syscall(__NR_userfaultfd, O_CLOEXEC | reach)));
        if (faults && control(faults.get(), UFFDIO_API, uffdio_api{.api = UFFD_API})) return faults;
    }
    return {};
}

StoreTrap::StoreTrap(const Fd& faults, PageRange pages) noexcept
    : faults_(faults.get()), pages_(pages) {
    // Only pages that are mapped can be protected.
    for (std::uint64_t page = pages.begin; page < pages.end; page += Mapping::page_size()) {
        touch(reinterpret_cast<const std::byte*>(page));
    }
    is_registered_ = control(
        faults_, UFFDIO_REGISTER,
        uffdio_register{.range = {pages.begin, pages.size()}, .mode = UFFDIO_REGISTER_MODE_WP});
    is_set_ = is_registered_ && protect(true);
}

// If the pages were replaced, only the waking is left to do.
StoreTrap::~StoreTrap() {
    if (!is_registered_) return;
    const uffdio_range range{pages_.begin, pages_.size()};
    if (protect(false)) control(faults_, UFFDIO_UNREGISTER, range);
    control(faults_, UFFDIO_WAKE, range);
}

bool StoreTrap::protect(bool on) const noexcept {
    return control(faults_, UFFDIO_WRITEPROTECT,
                   uffdio_writeprotect{.range = {pages_.begin, pages_.size()},
                                       .mode = on ? UFFDIO_WRITEPROTECT_MODE_WP : 0});
}

}  // namespace dapple::soft::mapped
