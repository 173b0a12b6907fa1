#include "base/membarrier.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace dapple {
namespace {

bool membarrier(int command) noexcept { return ::syscall(__NR_membarrier, command, 0, 0) == 0; }

// A filter can forbid the call at any time; a sleep far outlasts any store buffer.
void fence_with(int command) noexcept {
    if (!membarrier(command)) ::usleep(1000);
}

}  // namespace

bool can_fence_other_threads() noexcept {
    static const bool registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    return registered;
}

void fence_other_threads() noexcept { fence_with(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

bool can_be_fenced_by_other_processes() noexcept {
    static const bool registered = membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
    return registered;
}

void fence_other_processes() noexcept { fence_with(MEMBARRIER_CMD_GLOBAL_EXPEDITED); }

void await_kernel_grace_period() noexcept { fence_with(MEMBARRIER_CMD_GLOBAL); }

}  // namespace dapple
