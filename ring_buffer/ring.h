#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/cpu.h"
#include "base/mapping.h"
#include "base/non_movable.h"
#include "ring_buffer/biased_cursor.h"
#include "ring_buffer/buffer.h"
#include "ring_buffer/cursor.h"

namespace dapple::ring_buffer {

// A bounded queue for any number of producers and consumers, which can be resized while they run.
// It is lock-free: a thread stopped at any instruction holds up no other. Pushing and popping never
// allocate, and enter the kernel only to withdraw another thread's bias (see biased_cursor.h).
//
// Items are numbered for the life of the ring. A producer claims the next number by advancing
// `tail_`, fills that number's cell, and publishes it by exchanging the cell's stamp. A consumer
// copies the item that bears `head_`'s number, and owns the copy if it is the one to advance
// `head_`.
//
// No number is claimed until the one before it is published, so there are never gaps. A producer
// that finds the last claim unpublished for long overtakes it: it writes its own item in a spare
// cell, and publishes that under the claimed number. The late producer's exchange then fails, and
// it starts again. Until it has noticed it may still write to its cell, so the items that belong
// there go in spare cells.
//
// There is one buffer for each power of two in use, and a cursor names a buffer along with its
// number. A resize only points `tail_` at another buffer: nothing moves, and since numbers are
// unique a consumer finds an item wherever it was put. Drained buffers lose their pages but keep
// their addresses, so a thread that reads one late sees zeros and tries again.
//
// Provided that `listening` is sequentially consistent, these two lose no wake-up. A pop is no such
// fence.
//
//     push(item);                     listening = true;
//     if (listening) wake();          if (size() == 0) sleep();
//
// A signal handler must not use a ring whose push or pop it may have interrupted. Accesses are
// sequentially consistent unless a comment says why not. Tests give an `Atomic` that can stop a
// thread at each of them.
template <typename T, template <typename> class Atomic = std::atomic>
class Ring : NonMovable {
public:
    static constexpr std::size_t kMaxCapacity = std::size_t{1} << 24;

    // From 1 to kMaxCapacity.
    explicit Ring(std::size_t capacity)
        : tail_(Cursor(kFirst, order_for(capacity))), head_(tail_.load()), capacity_(capacity) {
        prepare(capacity);
    }

    // False if the ring is full.
    [[gnu::always_inline]] bool push(const T& item) noexcept {
        return try_push(item) || push_slowly(item);
    }

    // False if the ring is empty.
    [[gnu::always_inline]] bool pop(T& item) noexcept {
        if (try_pop(item, [](const T&) { return true; })) return true;
        // Only a look, so that a thread that finds nothing leaves the bias where it is.
        const Cursor head = head_.load();
        if (buffer_of(head)[head].awaits(head) && !may_have_moved(head)) return false;
        return pop_slowly(head, item);
    }

    // The usual case of push(), for the thread with the tail's bias. It calls nothing. False does
    // not mean that the ring is full.
    [[gnu::always_inline]] bool try_push(const T& item) noexcept {
        Seat& seat = tail_.shortcut();
        if (!seat.is_mine()) [[unlikely]] {
            return false;
        }
        const Cursor tail = seat.cursor();
        if (tail.word >= seat.limit()) [[unlikely]] {
            return false;
        }
        Cell* cell = reinterpret_cast<Cell*>(seat.base() + tail.word);
        if (!tail_.try_replace(seat, tail.next())) [[unlikely]] {
            return false;
        }
        return fill(*cell, tail, item);
    }

    // The usual case of pop(), for the thread with the head's bias. It calls nothing, and takes
    // only an item that is `wanted`, which may be shown a torn copy. False does not mean that the
    // ring is empty.
    template <typename Predicate>
    [[gnu::always_inline]] bool try_pop(T& item, Predicate wanted) noexcept {
        Seat& seat = head_.shortcut();
        if (!seat.is_mine()) [[unlikely]] {
            return false;
        }
        const Cursor head = seat.cursor();
        // This needs no limit: past the lap's last cell is a spare one, whose stamp cannot match.
        Cell* cell = reinterpret_cast<Cell*>(seat.base() + head.word);
        // Acquire pairs with the exchange in Cell::publish().
        if (cell->stamp.load(std::memory_order_acquire) != head.word) [[unlikely]] {
            return false;
        }
        copy(*cell, item);
        if (!wanted(item)) [[unlikely]] {
            return false;
        }
        return head_.try_replace(seat, head.next());
    }

    // Counts only items that are published, which a pop can take. Exact only while nobody pops.
    std::size_t size() const noexcept {
        const std::uint64_t head = head_.load().number();
        const Cursor tail = tail_.load();
        if (tail.number() == head) return 0;
        return tail.number() - head - (has_open_claim(tail) ? 1 : 0);
    }

    // Items that are queued or being pushed. Unlike size(), it never counts more than there were at
    // one moment, so it can be grounds for a refusal.
    std::size_t least_size() const noexcept {
        const std::uint64_t tail = tail_.load().number();
        return tail - std::min(tail, head_.load().number());
    }

    // How many items have ever been taken.
    std::uint64_t popped() const noexcept { return head_.load().number() - kFirst; }

    std::size_t capacity() const noexcept { return capacity_.load(); }

    // False if more than `capacity` items are queued or being pushed. That, or an exception,
    // changes nothing. One thread at a time may resize, and pushes meanwhile go by either capacity.
    bool resize(std::size_t capacity) {
        if (!fits(tail_.load(), capacity)) return false;
        const unsigned order = prepare(capacity);
        // The snapshot also ends any shortcut that was worked out from the old capacity.
        if (order != tail_.snapshot().cursor.order() && !move_tail(order, capacity)) return false;
        capacity_.store(capacity);
        return true;
    }

private:
    using Buffer = ring_buffer::Buffer<T, Atomic>;
    using Cell = typename Buffer::Cell;
    using Seat = typename BiasedCursor<Atomic>::Seat;
    using Snapshot = typename BiasedCursor<Atomic>::Snapshot;

    static constexpr std::uint64_t kFirst = 2 * kMaxCapacity;  // laps after a stamp of zero
    static constexpr unsigned kMaxOrder = std::countr_zero(kMaxCapacity);
    static constexpr unsigned kPrefetchDistance = 8;
    static constexpr unsigned kScanned = 64;  // cells checked at a time for late writers
    // Looks at an open claim before overtaking it. A producer that is running needs only a few.
    static constexpr unsigned kPatience = 32;

    struct Layout {
        Atomic<std::byte*> memory = nullptr;
        Atomic<std::uint32_t> mask = 0;
        Atomic<std::uint32_t> capacity = 0;
    };

    Buffer buffer_of(Cursor cursor) const noexcept {
        const Layout& layout = layouts_[cursor.order()];
        // Relaxed: the cursor was acquired after its buffer was set up.
        return {layout.memory.load(std::memory_order_relaxed),
                layout.mask.load(std::memory_order_relaxed)};
    }
    bool fits(Cursor tail, std::size_t capacity) const noexcept {
        return tail.number() <= head_.load().number() + capacity;
    }

    // Producers.

    [[gnu::noinline]] bool push_slowly(const T& item) noexcept {
        for (;;) {
            const Snapshot seen = tail_.snapshot();
            const Cursor tail = seen.cursor;
            if (has_open_claim(tail)) [[unlikely]] {
                if (stays_open(tail) && overtake(tail, item)) return true;
                continue;
            }
            const Cursor full = full_at(tail);
            if (tail.word >= full.word) return false;
            const Buffer buffer = buffer_of(tail);
            const bool in_place = strays_.load() == 0 || buffer[tail].late_writers.load() == 0;
            if (!tail_.try_replace(seen, tail.next())) continue;

            if (in_place ? fill(buffer[tail], tail, item) : fill_spare(tail, item)) {
                // Release pairs with the load in has_open_claim().
                closed_at_.store(tail.next().word, std::memory_order_release);
                if (seen.seat != nullptr) open_shortcut(*seen.seat, tail, full);
                return true;
            }
        }
    }

    // What this finds stays true, since nobody can overtake the holder, or resize, without
    // withdrawing the bias first.
    void open_shortcut(Seat& seat, Cursor last, Cursor full) noexcept {
        const Buffer buffer = buffer_of(last);
        Cursor limit{std::min(full.word, buffer.end_of_lap(last))};
        if (strays_.load() != 0) {
            const std::uint64_t end = std::min(limit.word, last.word + kScanned * Cursor::kStep);
            limit = last.next();
            while (limit.word < end && buffer[limit].late_writers.load() == 0) limit = limit.next();
        }
        tail_.open_shortcut(seat, {buffer.base(last), limit.word});
    }

    // There is room for every cursor before this one.
    Cursor full_at(Cursor tail) noexcept {
        const std::size_t capacity = layouts_[tail.order()].capacity.load();
        // Producers share an old view of the head, to keep off the consumers' cache line. Its
        // release and acquire pass on the head's own ordering: a cell is read before it is reused.
        std::uint64_t head = known_head_.load(std::memory_order_acquire);
        if (tail.number() >= head + capacity) {
            head = head_.load().number();
            known_head_.store(head, std::memory_order_release);
        }
        return {head + capacity, tail.order()};
    }

    // Or a later claim, if there has been a resize since `tail` was read.
    Cursor last_claim(Cursor tail) const noexcept {
        const Cursor boundary{boundary_.load()};
        return boundary.number() + 1 >= tail.number() ? boundary : tail.previous();
    }

    // Whether the claim before `tail` has yet to be published.
    [[gnu::always_inline]] bool has_open_claim(Cursor tail) const noexcept {
        return closed_at_.load() != tail.word && is_open(last_claim(tail), tail);
    }

    [[gnu::noinline]] bool is_open(Cursor claim, Cursor tail) const noexcept {
        // The head comes last, since the stamp of an item that is taken may be discarded.
        return claim.number() < tail.number() && buffer_of(claim)[claim].awaits(claim) &&
               head_.load().number() <= claim.number();
    }

    [[gnu::noinline]] bool stays_open(Cursor tail) const noexcept {
        for (unsigned look = 0; look < kPatience; ++look) {
            cpu_relax();
            if (!has_open_claim(tail)) return false;
        }
        return true;
    }

    // These two are for the producer that made the claim, and fail if it is overtaken.
    [[gnu::always_inline]] bool fill(Cell& cell, Cursor claim, const T& item) noexcept {
        cell.write(item);
        if (!cell.publish(claim, claim.word)) [[unlikely]] {
            give_way(cell);
            return false;
        }
        // Each exchange waits for its line, so have those to come on their way.
        prefetch_for_write(&cell + kPrefetchDistance);
        return true;
    }

    [[gnu::noinline]] bool fill_spare(Cursor claim, const T& item) noexcept {
        strays_.fetch_add(1);
        const bool published = publish_spare(claim, item);
        if (!published) give_way(buffer_of(claim)[claim]);
        strays_.fetch_sub(1);
        return published;
    }

    // Takes away the counts that a producer's overtaker left for it.
    [[gnu::always_inline]] void give_way(Cell& cell) noexcept {
        cell.late_writers.fetch_sub(1);
        strays_.fetch_sub(1);
    }

    // The counts go up first, since a late writer must be known of as soon as its cell is passed.
    [[gnu::noinline]] bool overtake(Cursor tail, const T& item) noexcept {
        const Cursor claim = last_claim(tail);
        strays_.fetch_add(1);
        // A claim that is open now is in a buffer that is not discarded until the count is gone.
        if (is_open(claim, tail)) {
            Cell& cell = buffer_of(claim)[claim];
            cell.late_writers.fetch_add(1);
            if (publish_spare(claim, item)) return true;
            cell.late_writers.fetch_sub(1);
        }
        strays_.fetch_sub(1);
        return false;
    }

    bool publish_spare(Cursor claim, const T& item) noexcept {
        return buffer_of(claim).publish_spare(claim, item, [&] { return head_.load().number(); });
    }

    // Consumers.

    [[gnu::noinline]] bool pop_slowly(Cursor head, T& item) noexcept {
        for (;;) {
            Cursor found = head;
            Cell* cell = find(found);
            if (cell != nullptr) {
                copy(*cell, item);
                if (take(head, found)) return true;
            }
            const Cursor now = head_.load();
            if (cell == nullptr && now.word == head.word) return false;
            head = now;
        }
    }

    [[gnu::always_inline]] bool take(Cursor head, Cursor found) noexcept {
        const Snapshot seen = head_.snapshot();
        if (seen.cursor.word != head.word || !head_.try_replace(seen, found.next())) return false;
        if (seen.seat != nullptr) head_.open_shortcut(*seen.seat, {buffer_of(found).base(found)});
        return true;
    }

    [[gnu::always_inline]] void copy(Cell& cell, T& item) const noexcept {
        cell.read(item);
        if (takes_lines_) [[likely]] {
            cell.scratch.store(0, std::memory_order_relaxed);  // nobody reads it
        }
    }

    // Whether the head's item may be in another buffer than the one before it.
    bool may_have_moved(Cursor head) const noexcept {
        return head.number() <= Cursor{boundary_.load()}.number() + 1;
    }

    // Points the cursor at the buffer where the item was found.
    [[gnu::always_inline]] Cell* find(Cursor& cursor) const noexcept {
        Cell* cell = buffer_of(cursor).find(cursor);
        if (cell != nullptr || !may_have_moved(cursor)) return cell;
        for (std::uint32_t rest = orders_.load(); rest != 0 && cell == nullptr; rest &= rest - 1) {
            cursor = Cursor(cursor.number(), std::countr_zero(rest));
            cell = buffer_of(cursor).find(cursor);
        }
        return cell;
    }

    // The thread that resizes.

    static unsigned order_for(std::size_t capacity) noexcept {
        return std::max<unsigned>(std::bit_width(capacity - 1), Buffer::kMinOrder);
    }

    unsigned prepare(std::size_t capacity) {
        const unsigned order = order_for(capacity);
        Mapping& memory = memory_[order];
        if (!memory) {
            memory = Mapping::anonymous(Buffer::bytes(order));
            layouts_[order].memory.store(memory.as<std::byte>());
            layouts_[order].mask.store(Buffer::mask(order));
            orders_.fetch_add(1U << order);
        }
        layouts_[order].capacity.store(capacity);
        return order;
    }

    bool move_tail(unsigned order, std::size_t capacity) noexcept {
        discard_drained_buffers();
        for (;;) {
            const Snapshot tail = tail_.snapshot();
            if (!fits(tail.cursor, capacity)) return false;
            boundary_.store(last_claim(tail.cursor).word);
            if (tail_.try_replace(tail, Cursor(tail.cursor.number(), order))) break;
        }
        discard_drained_buffers();
        return true;
    }

    void discard_drained_buffers() noexcept {
        // In this order: a producer that strays after the second test finds its claim closed.
        if (head_.load().number() <= Cursor{boundary_.load()}.number()) return;
        if (strays_.load() != 0) return;
        const unsigned current = tail_.load().order();
        for (unsigned order = Buffer::kMinOrder; order <= kMaxOrder; ++order) {
            if (order != current) memory_[order].discard();
        }
    }

    // A tail that has no open claim before it, which saves a look at a cell that a consumer may
    // have.
    alignas(kCacheLinePair) Atomic<std::uint64_t> closed_at_ = 0;
    BiasedCursor<Atomic> tail_;
    Atomic<std::uint64_t> known_head_ = kFirst;
    // Producers that are using a spare cell, or have been overtaken and have yet to notice.
    Atomic<std::uint64_t> strays_ = 0;

    alignas(kCacheLinePair) BiasedCursor<Atomic> head_;

    // The last claim before the latest resize. All later ones are in the tail's buffer.
    alignas(kCacheLinePair) Atomic<std::uint64_t> boundary_ = 0;
    Atomic<std::size_t> capacity_;      // for capacity(), which then keeps off the tail's line
    Atomic<std::uint32_t> orders_ = 0;  // a bit for each buffer that exists
    const bool takes_lines_ = readers_should_take_lines();
    std::array<Layout, kMaxOrder + 1> layouts_;
    std::array<Mapping, kMaxOrder + 1> memory_;
};

}  // namespace dapple::ring_buffer
