#include "dapl/handle.h"

#include <pthread.h>

#include <boost/lockfree/queue.hpp>
#include <new>

#include "base/pinned.h"

// Null unless the program runs under a leak checker, which this library need not be built with.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_disable();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_enable();
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace dapple {
namespace {

// What is allocated during its life is no leak, though the free list hides its pointers under tags.
struct NeverFreed : Pinned {
    NeverFreed() noexcept {
        if (__lsan_disable != nullptr) __lsan_disable();
    }
    ~NeverFreed() {
        if (__lsan_enable != nullptr) __lsan_enable();
    }
};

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
    }
}

class QuarantinePool final : public SlotPool {
public:
    QuarantinePool(std::size_t size, std::size_t alignment) : size_(size), alignment_(alignment) {}

    HandleHeader* allocate() override {
        // Relaxed: the count only paces reuse. The queue orders the slots.
        HandleHeader* slot = nullptr;
        if (waiting_.load(std::memory_order_relaxed) > kQuarantine && free_.pop(slot)) {
            waiting_.fetch_sub(1, std::memory_order_relaxed);
            return slot;
        }
        const NeverFreed scope;
        free_.reserve(1);  // so that release() cannot fail
        return enlist(new (::operator new (size_, std::align_val_t{alignment_})) HandleHeader);
    }

    void release(HandleHeader* slot) noexcept override {
        if (free_.bounded_push(slot)) waiting_.fetch_add(1, std::memory_order_relaxed);
    }

private:
    static constexpr std::ptrdiff_t kQuarantine = 1024;

    std::size_t size_;
    std::size_t alignment_;
    boost::lockfree::queue<HandleHeader*> free_{0};
    std::atomic<std::ptrdiff_t> waiting_ = 0;
};

}  // namespace

SlotPool& SlotPool::create(std::size_t size, std::size_t alignment) {
    [[maybe_unused]] static const int once =
        ::pthread_atfork(nullptr, nullptr, retire_inherited_handles);
    const NeverFreed scope;
    return *new QuarantinePool(size, alignment);
}

}  // namespace dapple
