#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/membarrier.h"
#include "base/non_movable.h"
#include "ring_buffer/cursor.h"

namespace dapple::ring_buffer {

// One end of a ring: a cursor with a lock-free compare-and-exchange, which costs its usual user no
// locked instruction.
//
// A thread that makes a long run of changes is given the bias. The cursor then moves to that
// thread's seat, and `word_` holds a grant that names the seat. The holder stores each new cursor
// there, and then checks that the grant still stands.
//
// Any other thread that wants to change the cursor marks the grant as withdrawn, runs the holder's
// fence for it with membarrier(2), and seals the seat with the cursor that it finds there. A holder
// caught in mid-change tries to seal the seat with its new cursor, and the change counts if that is
// what the seal says. Whoever meets a withdrawal finishes it, so nobody waits for anybody. Where
// membarrier is missing, nobody gets the bias.
//
// Accesses are sequentially consistent unless a comment says why not.
template <template <typename> class Atomic = std::atomic>
class BiasedCursor : NonMovable {
public:
    // A withdrawal costs about as much as the bias saves in this many changes. Each one makes the
    // next run four times as long, up to a limit, so threads that take turns pay for few.
    static constexpr std::uint32_t kShortestRun = 1024;
    static constexpr std::uint32_t kLongestRun = 16 * kShortestRun;
    static constexpr std::uint64_t kSeats = 8;

    // What the holder works out once for many changes: adding `base` to a cursor's word gives the
    // address of its cell, while that word is below `limit`.
    struct Shortcut {
        std::uintptr_t base;
        std::uint64_t limit;
    };

    // A seat never changes hands, so a late store by a thread that lost the bias harms nobody.
    class Seat {
    public:
        // Relaxed: these are for the seat's own thread, and no other writes them.
        Cursor cursor() const noexcept { return Cursor{cursor_.load(std::memory_order_relaxed)}; }
        std::uintptr_t base() const noexcept { return base_.load(std::memory_order_relaxed); }
        std::uint64_t limit() const noexcept { return limit_.load(std::memory_order_relaxed); }
        bool is_mine() const noexcept { return thread_.load(std::memory_order_relaxed) == self(); }

    private:
        friend BiasedCursor;

        std::uint64_t grant() const noexcept { return grant_.load(std::memory_order_relaxed); }

        // The first cursor offered is the one that counts.
        std::uint64_t seal(std::uint64_t grant, std::uint64_t cursor) noexcept {
            return seal_.compare_exchange_strong(grant, cursor) ? cursor : grant;
        }

        Atomic<const void*> thread_ = nullptr;
        Atomic<std::uint64_t> cursor_ = 0;
        Atomic<std::uint64_t> grant_ = 0;  // the latest
        Atomic<std::uint64_t> seal_ = 0;   // the grant while that stands, and then the last cursor
        Atomic<std::uintptr_t> base_ = 0;
        Atomic<std::uint64_t> limit_ = 0;
    };

    // What a thread saw, which it may try to replace once.
    struct Snapshot {
        Cursor cursor;
        Seat* seat;  // null unless this thread has the bias
    };

    explicit BiasedCursor(Cursor first) noexcept : word_(first.word) { can_fence_other_threads(); }

    // For a thread that only looks, which leaves the bias where it is.
    [[gnu::always_inline]] Cursor load() const noexcept {
        for (;;) {
            const std::uint64_t word = word_.load();
            if ((word & kGranted) == 0) return Cursor{word};
            if ((word & kWithdrawn) != 0) [[unlikely]] {
                finish_withdrawal(word);
                continue;
            }
            // Any seal comes after the second look at the grant, and so includes this cursor.
            const Cursor cursor{seat_of(word).cursor_.load()};
            if (word_.load() == word) return cursor;
        }
    }

    // Withdraws any other thread's bias, and closes this thread's shortcut.
    [[gnu::always_inline]] Snapshot snapshot() noexcept {
        // Relaxed, as in shortcut().
        if (shortcut().is_mine()) shortcut_.store(&nobody_, std::memory_order_relaxed);
        for (;;) {
            const std::uint64_t word = word_.load();
            if ((word & kGranted) == 0) return {Cursor{word}, nullptr};
            Seat& seat = seat_of(word);
            if ((word & kWithdrawn) == 0 && seat.is_mine()) return {seat.cursor(), &seat};
            withdraw(word);
        }
    }

    // False if the cursor has changed since it was seen, or the bias has. `next` must differ.
    [[gnu::always_inline]] bool try_replace(Snapshot seen, Cursor next) noexcept {
        if (seen.seat != nullptr) return try_replace(*seen.seat, next);
        if (!word_.compare_exchange_strong(seen.cursor.word, next.word)) return false;
        extend_run(next);
        return true;
    }

    // The same for a seat's own thread, which may have lost the bias long ago. It calls nothing.
    [[gnu::always_inline]] bool try_replace(Seat& seat, Cursor next) noexcept {
        // Release pairs with the loads in load() and finish_withdrawal(). The barrier there orders
        // this store before the load below.
        seat.cursor_.store(next.word, std::memory_order_release);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const std::uint64_t grant = seat.grant();
        if (word_.load(std::memory_order_relaxed) == grant) [[likely]] {
            return true;
        }
        return seat.seal(grant, next.word) == next.word;
    }

    // If this seat is the caller's, its base and limit are as the caller left them.
    Seat& shortcut() noexcept {
        // Relaxed: only a seat's own thread points this at it, and no other reads those fields.
        return *shortcut_.load(std::memory_order_relaxed);
    }

    void open_shortcut(Seat& seat, Shortcut shortcut) noexcept {
        // Relaxed, as in shortcut().
        seat.base_.store(shortcut.base, std::memory_order_relaxed);
        seat.limit_.store(shortcut.limit, std::memory_order_relaxed);
        shortcut_.store(&seat, std::memory_order_relaxed);
    }

private:
    // A grant is a serial number, so that it never recurs, above a seat's index and these bits.
    static constexpr std::uint64_t kGranted = 1;
    static constexpr std::uint64_t kWithdrawn = 2;
    static constexpr std::uint64_t kSeatUnit = 4;
    static constexpr std::uint64_t kSerialUnit = kSeatUnit * kSeats;

    static const void* self() noexcept { return __builtin_thread_pointer(); }

    Seat& seat_of(std::uint64_t grant) const noexcept { return seats_[grant / kSeatUnit % kSeats]; }

    // Relaxed: a race here only gives the bias sooner or later.
    [[gnu::always_inline]] void extend_run(Cursor now) noexcept {
        if (runner_.load(std::memory_order_relaxed) != self()) {
            runner_.store(self(), std::memory_order_relaxed);
        } else if (now.number() < run_ends_.load(std::memory_order_relaxed)) {
            return;
        } else {
            take_bias(now);
        }
        run_ends_.store(now.number() + run_.load(std::memory_order_relaxed),
                        std::memory_order_relaxed);
    }

    [[gnu::noinline]] void take_bias(Cursor now) noexcept {
        if (!can_fence_other_threads()) return;
        for (std::uint64_t index = 0; index < kSeats; ++index) {
            Seat& seat = seats_[index];
            const void* thread = nullptr;
            if (!seat.thread_.compare_exchange_strong(thread, self()) && thread != self()) continue;
            const std::uint64_t serial = seat.grant() / kSerialUnit + 1;
            const std::uint64_t grant = serial * kSerialUnit + index * kSeatUnit + kGranted;
            seat.grant_.store(grant);
            seat.cursor_.store(now.word);
            seat.seal_.store(grant);
            word_.compare_exchange_strong(now.word, grant);
            return;
        }
    }

    [[gnu::noinline]] void withdraw(std::uint64_t word) noexcept {
        if ((word & kWithdrawn) == 0) {
            if (!word_.compare_exchange_strong(word, word | kWithdrawn)) return;
            // Relaxed, as in extend_run().
            const std::uint32_t run = run_.load(std::memory_order_relaxed);
            run_.store(std::min(4 * run, kLongestRun), std::memory_order_relaxed);
            runner_.store(nullptr, std::memory_order_relaxed);
        }
        finish_withdrawal(word | kWithdrawn);
    }

    // Both exchanges fail for a thread that comes late, since each expects this very grant.
    [[gnu::noinline]] void finish_withdrawal(std::uint64_t word) const noexcept {
        Seat& seat = seat_of(word);
        const std::uint64_t grant = word & ~kWithdrawn;
        std::uint64_t last = seat.seal_.load();
        if (last == grant) {
            // After this, either we see the holder's store or the holder sees the withdrawal.
            fence_other_threads();
            last = seat.seal(grant, seat.cursor_.load());
        }
        word_.compare_exchange_strong(word, last);
    }

    // A cursor, which is even, or a grant. This and the seats are mutable since a thread that only
    // looks may have to finish a withdrawal.
    mutable Atomic<std::uint64_t> word_;
    Atomic<Seat*> shortcut_ = &nobody_;
    Atomic<const void*> runner_ = nullptr;  // made the latest changes
    Atomic<std::uint64_t> run_ends_ = 0;    // the number at which it gets the bias
    Atomic<std::uint32_t> run_ = kShortestRun;
    mutable std::array<Seat, kSeats> seats_;
    Seat nobody_;
};

}  // namespace dapple::ring_buffer
