#include "base/uninherited.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <bit>

namespace dapple {
namespace {

// Linux's usual ceiling on open files. A child keeps any descriptor beyond it.
constexpr int kDescriptors = 1 << 20;

// Bits and not a container, since another thread may be in the middle of a change at the fork.
// Relaxed throughout: the child has one thread, and sees memory as it was at that moment.
std::array<std::atomic<std::uint64_t>, kDescriptors / 64> marks;

void close_marked() noexcept {
    int first = 0;
    for (auto& word : marks) {
        if (word.load(std::memory_order_relaxed) != 0) {
            auto bits = word.exchange(0, std::memory_order_relaxed);
            for (; bits != 0; bits &= bits - 1) ::close(first + std::countr_zero(bits));
        }
        first += 64;
    }
}

[[gnu::constructor]] void close_marked_in_children() {
    ::pthread_atfork(nullptr, nullptr, close_marked);
}

}  // namespace

Uninherited::Uninherited(int fd) noexcept {
    if (fd < 0 || fd >= kDescriptors) return;
    word_ = &marks[fd / 64];
    bit_ = std::uint64_t{1} << fd % 64;
    word_->fetch_or(bit_, std::memory_order_relaxed);
}

}  // namespace dapple
