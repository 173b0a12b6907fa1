#include "soft_adapter/shm/channel/exit_mark.h"

#include <unistd.h>

#include <map>

#include "base/process_wide.h"

namespace dapple::soft::shm {
namespace {

// Each with the process that made it, since a forked child's exit is not its parent's.
constinit ProcessWide<std::map<std::atomic<std::uint32_t>*, pid_t>> exit_flags;
// Spares an exit the lock. Relaxed: that lock guards the flags.
std::atomic<bool> has_exit_flags = false;

// Relaxed: a peer looks only once this process's sockets have closed.
[[gnu::destructor]] void set_exit_flags() {
    if (!has_exit_flags.load(std::memory_order_relaxed)) return;
    const auto flags = exit_flags.lock();
    for (const auto& [flag, process] : *flags) {
        if (process == ::getpid()) flag->store(1, std::memory_order_relaxed);
    }
}

}  // namespace

ExitMark::ExitMark(std::atomic<std::uint32_t>& flag) : flag_(flag) {
    exit_flags.lock()->insert_or_assign(&flag, ::getpid());
    has_exit_flags.store(true, std::memory_order_relaxed);
}

ExitMark::~ExitMark() { exit_flags.lock()->erase(&flag_); }

}  // namespace dapple::soft::shm
