#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/cpu.h"
#include "ring_buffer/cursor.h"

// How a ring's items lie in memory. ring.h says who may touch them, and when.
namespace dapple::ring_buffer {

// A stamp and an item. Words are copied with relaxed order: a stamp publishes them, and a reader
// throws its copy away unless the item proves to be its own.
template <typename T, template <typename> class Atomic>
struct alignas(kCacheLine) Cell {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % sizeof(std::uint64_t) == 0);
    static_assert(sizeof(T) + 3 * sizeof(std::uint64_t) <= kCacheLine);
    static constexpr std::size_t kWords = sizeof(T) / sizeof(std::uint64_t);

    [[gnu::always_inline]] void write(const T& item) noexcept {
#pragma GCC unroll 8
        for (std::size_t i = 0; i < kWords; ++i) {
            std::uint64_t word = 0;
            std::memcpy(&word, reinterpret_cast<const std::byte*>(&item) + i * sizeof word,
                        sizeof word);
            words[i].store(word, std::memory_order_relaxed);
        }
    }

    [[gnu::always_inline]] void read(T& item) const noexcept {
        // Backwards, so that a caller who wants only the first words has registers for the rest.
#pragma GCC unroll 8
        for (std::size_t left = kWords; left > 0; --left) {
            const std::size_t i = left - 1;
            const std::uint64_t word = words[i].load(std::memory_order_relaxed);
            std::memcpy(reinterpret_cast<std::byte*>(&item) + i * sizeof word, &word, sizeof word);
        }
    }

    // Whether the cursor's item has yet to be published here.
    bool awaits(Cursor cursor) const noexcept { return stamp.load() < cursor.word; }

    // False if another item was published under that number first.
    [[gnu::always_inline]] bool publish(Cursor cursor, std::uint64_t new_stamp) noexcept {
        // Acquire, so that a producer that finds itself overtaken comes after the one that did it.
        std::uint64_t old = stamp.load(std::memory_order_acquire);
        if (old >= cursor.word) [[unlikely]] {
            return false;
        }
        // Sequentially consistent, so that a producer's next load and a sleeper's size() cannot
        // both miss the other's store.
        return stamp.compare_exchange_strong(old, new_stamp);
    }

    Atomic<std::uint64_t> stamp;
    std::array<Atomic<std::uint64_t>, kWords> words;
    Atomic<std::uint64_t> late_writers;  // overtaken here, and yet to notice
    Atomic<std::uint64_t> scratch;       // see readers_should_take_lines()
};

// A view of a power of two of cells, and of the spare cells that follow them. All start as zeros.
//
// A cell's stamp is the word of its item's cursor. If the item is in a spare cell, the stamp is
// greater by one more than that cell's index, which still leaves it below those of the next lap.
// A spare cell's stamp is kReserved while a producer has it, and then its item's number, so it is
// free once that item is taken.
template <typename T, template <typename> class Atomic>
class Buffer {
public:
    using Cell = ring_buffer::Cell<T, Atomic>;

    static constexpr unsigned kMinOrder = 6;  // 4 KiB
    // Every item may be in a spare cell, while this many stopped producers keep one each.
    static constexpr std::size_t kMostStopped = 1024;
    static_assert(kMostStopped + (1 << kMinOrder) < Cursor::kStep << kMinOrder);

    static std::size_t bytes(unsigned order) noexcept {
        return ((std::size_t{2} << order) + kMostStopped) * sizeof(Cell);
    }
    static std::uint32_t mask(unsigned order) noexcept {
        return ((1U << order) - 1) * Cursor::kStep;
    }

    Buffer(std::byte* memory, std::uint64_t mask) noexcept : memory_(memory), mask_(mask) {}

    Cell& operator[](Cursor cursor) const noexcept {
        return *reinterpret_cast<Cell*>(memory_ + (cursor.word & mask_));
    }

    // Adding this to the word of any cursor in the same lap gives the address of its cell.
    std::uintptr_t base(Cursor cursor) const noexcept {
        return reinterpret_cast<std::uintptr_t>(&(*this)[cursor]) - cursor.word;
    }
    // The word of any cursor in the same lap is below this.
    std::uint64_t end_of_lap(Cursor cursor) const noexcept {
        return (cursor.word | mask_ | (Cursor::kStep - 1)) + 1;
    }

    // The cell or the spare cell that holds an item, or null.
    Cell* find(Cursor cursor) const noexcept {
        // Acquire pairs with the exchange in Cell::publish().
        const std::uint64_t stamp = (*this)[cursor].stamp.load(std::memory_order_acquire);
        if (stamp == cursor.word) return &(*this)[cursor];
        const std::uint64_t offset = stamp - cursor.word;
        return offset < size() * Cursor::kStep ? &spare(offset - 1) : nullptr;
    }

    // Publishes an item by way of a spare cell. False if another has that number already. `head`
    // gives the number of the oldest item not yet taken.
    template <typename Head>
    bool publish_spare(Cursor cursor, const T& item, Head head) const noexcept {
        std::size_t index = cursor.number() % size();
        while (!try_reserve(spare(index), head())) index = (index + 1) % (size() + kMostStopped);
        spare(index).write(item);
        const bool published = (*this)[cursor].publish(cursor, cursor.word + 1 + index);
        // Release pairs with the exchange in try_reserve().
        spare(index).stamp.store(published ? cursor.number() : 0, std::memory_order_release);
        return published;
    }

private:
    static constexpr std::uint64_t kReserved = std::numeric_limits<std::uint64_t>::max();

    std::size_t size() const noexcept { return mask_ / Cursor::kStep + 1; }
    Cell& spare(std::size_t index) const noexcept {
        return reinterpret_cast<Cell*>(memory_)[size() + index];
    }

    static bool try_reserve(Cell& cell, std::uint64_t head) noexcept {
        std::uint64_t stamp = cell.stamp.load(std::memory_order_relaxed);  // the exchange checks it
        return stamp < head && cell.stamp.compare_exchange_strong(stamp, kReserved);
    }

    std::byte* memory_;
    std::uint64_t mask_;
};

}  // namespace dapple::ring_buffer
