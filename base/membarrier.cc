#include "base/membarrier.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace dapple {
namespace {

bool membarrier(int command) noexcept { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

bool can_fence_other_threads() noexcept {
    static const bool registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    return registered;
}

void fence_other_threads() noexcept {
    // A filter installed since registration can forbid the call; a sleep far outlasts any store
    // buffer.
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) ::usleep(1000);
}

}  // namespace dapple
