#include "dapl/core/handle.h"

#include <pthread.h>

#include <new>

#include "base/backoff.h"

namespace dapple {
namespace {

// How many freed slots of a type wait before the oldest is used again.
constexpr std::size_t kQuarantine = 1024;

std::atomic<HandleHeader*> newest_header = nullptr;

// Release, so that a child forked at any moment finds the list whole.
HandleHeader* enlist(HandleHeader* header) noexcept {
    header->older = newest_header.load(std::memory_order_relaxed);
    while (!newest_header.compare_exchange_weak(header->older, header, std::memory_order_release,
                                                std::memory_order_relaxed)) {
    }
    return header;
}

// A child has no service threads, and shares its parent's rings and devices. Any call on an
// inherited object, such as a close from an exit handler, would hang or harm the parent.
// Relaxed: the child has one thread.
void retire_inherited_handles() noexcept {
    HandleHeader* header = newest_header.load(std::memory_order_relaxed);
    for (; header != nullptr; header = header->older) {
        header->kind.store(Kind::none, std::memory_order_relaxed);
        header->borrowers.store(0, std::memory_order_relaxed);
    }
}

[[gnu::constructor]] void retire_handles_in_children() {
    ::pthread_atfork(nullptr, nullptr, retire_inherited_handles);
}

}  // namespace

void await_no_borrowers(const HandleHeader& header) noexcept {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // see Borrow for both orderings
    for (Backoff backoff; header.borrowers.load(std::memory_order_acquire) != 0;) backoff.pause();
}

HandleHeader* SlotPool::allocate() {
    const auto slots = slots_.lock();
    if (slots->freed.size() > kQuarantine) {
        HandleHeader* slot = slots->freed.front();
        slots->freed.pop();
        return slot;
    }
    slots->freed.reserve(slots->made + 1);
    void* memory = ::operator new (size_, std::align_val_t{kAlignment});
    ++slots->made;
    return enlist(new (memory) HandleHeader);
}

void SlotPool::release(HandleHeader* slot) noexcept { slots_.lock()->freed.push() = slot; }

}  // namespace dapple
