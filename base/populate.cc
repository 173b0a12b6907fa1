#include "base/populate.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "base/kernel.h"
#include "base/mapping.h"

namespace dapple {
namespace {

// The kernel holds the process's map while it faults pages in, and other threads' faults and
// allocations can queue behind that.
constexpr std::size_t kMostPopulatedAtOnce = 4 << 20;

// It must find that the first page is not mapped. An emulator may accept the advice and ignore it.
bool knows_advice() noexcept {
    static const bool knows =
        ::madvise(nullptr, Mapping::page_size(), kernel::kPopulateRead) != 0 && errno == ENOMEM;
    return knows;
}

bool advise(std::uintptr_t start, std::size_t size, bool for_writing) noexcept {
    const int advice = for_writing ? kernel::kPopulateWrite : kernel::kPopulateRead;
    while (::madvise(reinterpret_cast<void*>(start), size, advice) != 0) {
        if (errno != EINTR) return false;
    }
    return true;
}

// Has the kernel compare the page's first word, or atomically add 0 to it. Where the program would
// get a signal, that gets EFAULT.
bool touch_in_kernel(std::uintptr_t page, bool for_writing) noexcept {
    std::uint32_t unused = 0;
    const long result =
        for_writing ? ::syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, nullptr, page,
                                FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0))
                    : ::syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, nullptr, &unused, 0);
    return result >= 0 || errno != EFAULT;
}

}  // namespace

bool populate(const void* address, std::size_t length, bool for_writing) noexcept {
    const std::size_t slack = reinterpret_cast<std::uintptr_t>(address) % Mapping::page_size();
    std::uintptr_t start = reinterpret_cast<std::uintptr_t>(address) - slack;
    const bool by_advice = knows_advice();
    const std::size_t step = by_advice ? kMostPopulatedAtOnce : Mapping::page_size();
    for (std::size_t left = slack + length; left != 0;) {
        const std::size_t size = std::min(left, step);
        if (!(by_advice ? advise(start, size, for_writing) : touch_in_kernel(start, for_writing))) {
            return false;
        }
        start += size;
        left -= size;
    }
    return true;
}

}  // namespace dapple
