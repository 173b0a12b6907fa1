#include "soft_adapter/mapped/fork_parting.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include <array>
#include <atomic>

namespace dapple::soft::mapped {
namespace {

// Only a child that a debugger holds takes as long.
constexpr int kLongestWaitForChildMs = 30'000;

// Sequentially consistent, though a ForkGuard keeps it from changing during a fork.
std::atomic<AddressSpace*> parted_space = nullptr;

// The child writes to it when it is done. If the fork failed or the child died, it just closes.
thread_local std::array<int, 2> child_done = {-1, -1};

void open_pipe() noexcept {
    ++RegionFile::forks_under_way;
    if (parted_space == nullptr || ::pipe2(child_done.data(), O_CLOEXEC) != 0)
        child_done = {-1, -1};
}

void await_child() noexcept {
    const int fork_error = errno;
    if (child_done[0] >= 0) {
        ::close(child_done[1]);
        pollfd done{.fd = child_done[0], .events = POLLIN};
        while (::poll(&done, 1, kLongestWaitForChildMs) < 0 && errno == EINTR) continue;
        ::close(child_done[0]);
    }
    --RegionFile::forks_under_way;
    errno = fork_error;
}

void part_from_parent() noexcept {
    RegionFile::forks_under_way = 0;
    if (AddressSpace* space = parted_space.exchange(nullptr)) space->part_from_parent();
    if (child_done[0] < 0) return;
    // The other end is still open here, so this raises no SIGPIPE.
    [[maybe_unused]] const ssize_t written = ::write(child_done[1], "", 1);
    for (const int end : child_done) ::close(end);
}

// Before the library's other handlers. So these run while ForkGuard holds up moves, and in the
// child ahead of anything that stores to the heap or closes the region file.
[[gnu::constructor(101)]] void part_in_forks() {
    ::pthread_atfork(open_pipe, await_child, part_from_parent);
}

}  // namespace

ForkParting::ForkParting(AddressSpace& space) noexcept : space_(space) { parted_space = &space; }

// Its successor may have been made already.
ForkParting::~ForkParting() {
    AddressSpace* own = &space_;
    parted_space.compare_exchange_strong(own, nullptr);
}

bool ForkParting::is_inherited() const noexcept { return parted_space != &space_; }

}  // namespace dapple::soft::mapped
