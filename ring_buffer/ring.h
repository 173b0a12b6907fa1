#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/cpu.h"
#include "base/mapping.h"
#include "base/non_movable.h"

namespace dapple::ring_buffer {

// A bounded queue for any number of producers and consumers, which can be resized while they run.
// Pushing and popping never lock, allocate, or wait for a resize.
//
// Items are numbered for the life of the ring. A producer claims the next number by advancing
// `tail_`, fills a cell and stamps it with that number. A consumer copies the cell that bears
// `head_`'s number, and owns the copy if it is the one to advance `head_`.
//
// There is one buffer for each power of two in use, and a cursor names a buffer along with its
// number. A resize only points `tail_` at another buffer: nothing moves, and since numbers are
// unique a consumer finds an item wherever it was put. Drained buffers lose their pages but keep
// their addresses, so a thread that reads one late sees zeros and tries again.
template <typename T>
class Ring : NonMovable {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % sizeof(std::uint64_t) == 0);
    static_assert(sizeof(T) + 2 * sizeof(std::uint64_t) <= kCacheLine);

public:
    static constexpr std::size_t kMaxCapacity = std::size_t{1} << 24;

    // From 1 to kMaxCapacity.
    explicit Ring(std::size_t capacity) {
        const unsigned order = prepare(capacity);
        buffers_[order].capacity.store(capacity, std::memory_order_relaxed);  // not shared yet
        head_ = tail_ = Cursor(kFirst, order).word;
    }

    // False if the ring is full.
    [[gnu::always_inline]] bool push(const T& item) noexcept {
        // Acquire pairs with the exchange in resize(), for the buffer that the cursor names.
        std::uint64_t claimed = tail_.load(std::memory_order_acquire);
        Cursor tail{claimed};
        for (;; tail = Cursor{claimed}) {
            if (!has_room(tail)) [[unlikely]] {
                return false;
            }
            // Sequentially consistent, so that a producer's next load and a sleeper's size() cannot
            // both miss the other's store.
            if (tail_.compare_exchange_weak(claimed, tail.next().word)) break;
        }

        const Cells cells = cells_of(tail);
        Cell& cell = cells[tail.number()];
#pragma GCC unroll 8
        for (std::size_t i = 0; i < kWords; ++i) {
            std::uint64_t word = 0;
            std::memcpy(&word, reinterpret_cast<const std::byte*>(&item) + i * sizeof word,
                        sizeof word);
            cell.words[i].store(word, std::memory_order_relaxed);  // published by the stamp
        }
        // Release pairs with the acquire in bears().
        cell.stamp.store(tail.number(), std::memory_order_release);
        // The next exchange waits for these stores, so have the lines to come on their way.
        prefetch_for_write(&cells[tail.number() + kPrefetchDistance]);
        return true;
    }

    // False if the oldest item is absent or still being written.
    [[gnu::always_inline]] bool pop(T& item) noexcept {
        // Acquire pairs with the exchange in try_take(), for the buffer that the cursor names.
        Cursor head{head_.load(std::memory_order_acquire)};
        for (;;) {
            Cursor found = head;
            if (holds(found) || find_after_resize(found)) [[likely]] {
                copy(cell_at(found), item);
                if (try_take(head, found)) return true;
                continue;
            }
            const Cursor now{head_.load(std::memory_order_acquire)};
            if (now.word == head.word) return false;
            head = now;
        }
    }

    // One turn of pop(), which calls nothing, and takes only an item that is `wanted`. That may be
    // shown a torn copy. False does not mean that the ring is empty.
    template <typename Predicate>
    [[gnu::always_inline]] bool try_pop(T& item, Predicate wanted) noexcept {
        Cursor head{head_.load(std::memory_order_acquire)};  // as in pop()
        Cell& cell = cell_at(head);
        if (!bears(cell, head)) return false;
        copy(cell, item);
        return wanted(item) && try_take(head, head);
    }

    // Counts items that are still being written. Exact only while nobody pops.
    std::size_t size() const noexcept {
        const std::uint64_t head = popped();
        return Cursor{tail_.load()}.number() - kFirst - head;  // see push() for the ordering
    }

    // How many items have ever been taken.
    std::uint64_t popped() const noexcept {
        // Acquire pairs with the exchange in try_take(), so a tail read next is not behind it.
        return Cursor{head_.load(std::memory_order_acquire)}.number() - kFirst;
    }

    std::size_t capacity() const noexcept {
        return capacity_at(Cursor{tail_.load(std::memory_order_acquire)});  // as in push()
    }

    // False if more than `capacity` items are queued. That, or an exception, changes nothing.
    // One thread at a time may resize.
    bool resize(std::size_t capacity) {
        if (size() > capacity) return false;
        const unsigned order = prepare(capacity);
        // Relaxed here and below: only this thread writes these, and the exchange publishes them.
        const std::uint64_t settled = settled_.load(std::memory_order_relaxed);
        Cursor tail{tail_.load(std::memory_order_relaxed)};
        buffers_[order].capacity.store(capacity, std::memory_order_relaxed);
        if (order == tail.order()) return true;

        discard_drained_buffers();
        settled_.store(kUnsettled, std::memory_order_relaxed);
        do {
            if (tail.number() > popped() + kFirst + capacity) {
                settled_.store(settled, std::memory_order_relaxed);
                return false;
            }
        } while (!tail_.compare_exchange_weak(tail.word, Cursor(tail.number(), order).word));
        settled_.store(tail.number(), std::memory_order_relaxed);
        discard_drained_buffers();
        return true;
    }

private:
    static constexpr std::size_t kWords = sizeof(T) / sizeof(std::uint64_t);
    static constexpr std::uint64_t kFirst = 1;  // 0 is the stamp of a cell never used
    static constexpr std::uint64_t kUnsettled = std::numeric_limits<std::uint64_t>::max();
    static constexpr unsigned kMinOrder = 6;  // one page
    static constexpr unsigned kMaxOrder = std::countr_zero(kMaxCapacity);
    static constexpr unsigned kPrefetchDistance = 8;

    struct alignas(kCacheLine) Cell {
        std::atomic<std::uint64_t> stamp;
        std::array<std::atomic<std::uint64_t>, kWords> words;
        std::atomic<std::uint64_t> scratch;
    };

    struct Cells {
        Cell* first;
        std::uint64_t mask;

        Cell& operator[](std::uint64_t number) const noexcept { return first[number & mask]; }
    };

    struct Buffer {
        std::atomic<Cell*> cells = nullptr;
        std::atomic<std::uint32_t> mask = 0;
        std::atomic<std::uint32_t> capacity = 0;
    };

    // An item's number, and the log2 of the size of its buffer. 58 bits last for a century.
    struct Cursor {
        static constexpr unsigned kOrderBits = 6;

        explicit Cursor(std::uint64_t packed) noexcept : word(packed) {}
        Cursor(std::uint64_t number, unsigned order) noexcept
            : word(number << kOrderBits | order) {}

        std::uint64_t number() const noexcept { return word >> kOrderBits; }
        unsigned order() const noexcept { return word & ((1U << kOrderBits) - 1); }
        Cursor next() const noexcept { return Cursor{word + (1U << kOrderBits)}; }

        std::uint64_t word;
    };

    // Relaxed in these two: the cursor was acquired after its buffer was set up.
    Cells cells_of(Cursor cursor) const noexcept {
        const Buffer& buffer = buffers_[cursor.order()];
        return {buffer.cells.load(std::memory_order_relaxed),
                buffer.mask.load(std::memory_order_relaxed)};
    }
    std::size_t capacity_at(Cursor cursor) const noexcept {
        return buffers_[cursor.order()].capacity.load(std::memory_order_relaxed);
    }

    Cell& cell_at(Cursor cursor) const noexcept { return cells_of(cursor)[cursor.number()]; }
    bool holds(Cursor cursor) const noexcept { return bears(cell_at(cursor), cursor); }

    static bool bears(const Cell& cell, Cursor cursor) noexcept {
        // Acquire pairs with the release in push().
        return cell.stamp.load(std::memory_order_acquire) == cursor.number();
    }

    [[gnu::always_inline]] void copy(Cell& cell, T& item) const noexcept {
#pragma GCC unroll 8
        for (std::size_t i = 0; i < kWords; ++i) {
            // Relaxed: the copy is thrown away unless try_take() shows it was ours.
            const std::uint64_t word = cell.words[i].load(std::memory_order_relaxed);
            std::memcpy(reinterpret_cast<std::byte*>(&item) + i * sizeof word, &word, sizeof word);
        }
        if (takes_lines_) cell.scratch.store(0, std::memory_order_relaxed);  // nobody reads it
    }

    // If another consumer was first, `head` is brought up to date.
    [[gnu::always_inline]] bool try_take(Cursor& head, Cursor found) noexcept {
        // Release pairs with the acquire in has_room(): the cell is read before it is reused.
        std::uint64_t seen = head.word;
        const bool taken = head_.compare_exchange_weak(
            seen, found.next().word, std::memory_order_acq_rel, std::memory_order_acquire);
        head = Cursor{seen};
        return taken;
    }

    [[gnu::always_inline]] bool has_room(Cursor tail) noexcept {
        const std::size_t capacity = capacity_at(tail);
        // Producers share an old view of the head, to keep off the consumers' cache line. Its
        // release and acquire pass on the ordering that the head's own acquire got from pop().
        if (tail.number() < known_head_.load(std::memory_order_acquire) + capacity) [[likely]] {
            return true;
        }
        const std::uint64_t head = popped() + kFirst;
        known_head_.store(head, std::memory_order_release);
        return tail.number() < head + capacity;
    }

    [[gnu::always_inline]] bool find_after_resize(Cursor& cursor) const noexcept {
        // Relaxed: whoever knows of an item in a new buffer has synchronised with its resize.
        if (cursor.number() > settled_.load(std::memory_order_relaxed)) [[likely]] {
            return false;
        }
        cursor = search_buffers(cursor);
        return holds(cursor);
    }

    [[gnu::noinline]] Cursor search_buffers(Cursor cursor) const noexcept {
        // Acquire pairs with the release in prepare().
        for (std::uint32_t rest = orders_.load(std::memory_order_acquire); rest != 0;
             rest &= rest - 1) {
            cursor = Cursor(cursor.number(), std::countr_zero(rest));
            if (holds(cursor)) break;
        }
        return cursor;
    }

    unsigned prepare(std::size_t capacity) {
        const unsigned order = std::max<unsigned>(std::bit_width(capacity - 1), kMinOrder);
        Mapping& memory = memory_[order];
        if (!memory) {
            memory = Mapping::anonymous(sizeof(Cell) << order);
            buffers_[order].cells.store(memory.as<Cell>(), std::memory_order_relaxed);
            buffers_[order].mask.store((1U << order) - 1, std::memory_order_relaxed);
            // Release publishes the cells to search_buffers().
            orders_.fetch_or(1U << order, std::memory_order_release);
        }
        return order;
    }

    void discard_drained_buffers() noexcept {
        // Relaxed: only the resizing thread changes these.
        if (popped() + kFirst < settled_.load(std::memory_order_relaxed)) return;
        const unsigned current = Cursor{tail_.load(std::memory_order_relaxed)}.order();
        for (unsigned order = kMinOrder; order <= kMaxOrder; ++order) {
            if (order != current) memory_[order].discard();
        }
    }

    alignas(kCacheLinePair) std::atomic<std::uint64_t> tail_;
    std::atomic<std::uint64_t> known_head_ = kFirst;

    alignas(kCacheLinePair) std::atomic<std::uint64_t> head_;

    // Every item numbered above this is in the same buffer as the one before it.
    alignas(kCacheLinePair) std::atomic<std::uint64_t> settled_ = 0;
    std::atomic<std::uint32_t> orders_ = 0;  // a bit for each buffer that exists
    const bool takes_lines_ = readers_should_take_lines();
    std::array<Buffer, kMaxOrder + 1> buffers_;
    std::array<Mapping, kMaxOrder + 1> memory_;
};

}  // namespace dapple::ring_buffer
