#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/non_movable.h"

namespace dapple {

// Mutual exclusion that costs its usual user no atomic instruction and no fence.
//
// A locked instruction waits for the stores before it to reach the cache, and on a data path those
// go to lines that another core or a device holds. So a thread that keeps coming back is given the
// bias, and then enters with plain loads and stores. Any other thread takes an ordinary mutex,
// withdraws the bias, and runs the fence on the holder's behalf with membarrier(2). Where that call
// is missing, nobody gets the bias. Not recursive. A thread that has waited long goes next.
class BiasedMutex : NonMovable {
public:
    class Shortcut;

    BiasedMutex() noexcept;

    void lock() noexcept {
        if (Seat* seat = enter_by_bias()) [[likely]] {
            holder_ = seat;
        } else {
            lock_unbiased();
        }
    }

    // Never waits for another thread.
    bool try_lock() noexcept {
        Seat* seat = enter_by_bias();
        if (seat == nullptr) return try_lock_unbiased();
        holder_ = seat;
        return true;
    }

    // For a thread that only looks in now and then: the bias goes back to whoever had it.
    void lock_as_guest() noexcept;
    bool try_lock_as_guest() noexcept;

    void unlock() noexcept {
        if (holder_ != nullptr) [[likely]] {
            leave(*holder_);
        } else {
            unlock_unbiased();
        }
    }

private:
    // A seat never changes hands, so a late store by a thread that lost the bias harms nobody.
    struct Seat {
        const void* thread = nullptr;
        std::atomic<bool> inside = false;
    };

    // Null unless this thread has the bias.
    [[gnu::always_inline]] Seat* enter_by_bias() noexcept {
        // Acquire pairs with the release in grant_bias(), for the seat's thread.
        Seat* seat = bias_.load(std::memory_order_acquire);
        if (seat->thread != __builtin_thread_pointer()) [[unlikely]] {
            return nullptr;
        }
        // Relaxed: the barrier in withdraw_bias() orders this store before the load below.
        seat->inside.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        // Acquire pairs with the release in unlock_unbiased(), for a guest that came and went.
        if (bias_.load(std::memory_order_acquire) == seat) [[likely]] {
            return seat;
        }
        leave(*seat);
        return nullptr;
    }

    static void leave(Seat& seat) noexcept {
        // Release pairs with the acquires of whoever has withdrawn the bias.
        seat.inside.store(false, std::memory_order_release);
    }

    void lock_unbiased() noexcept;
    bool try_lock_unbiased() noexcept;
    void unlock_unbiased() noexcept;
    void wait_for_mutex() noexcept;
    bool try_take_over() noexcept;
    Seat* withdraw_bias() noexcept;
    void count_turn() noexcept;
    void grant_bias(const void* thread) noexcept;

    std::atomic<Seat*> bias_ = &nobody_;
    Seat* holder_ = nullptr;  // null while held through `mutex_`
    std::array<Seat, 8> seats_;
    Seat nobody_;

    std::atomic<std::uint32_t> starved_ = 0;  // threads that have waited long for `mutex_`
    std::timed_mutex mutex_;                  // also guards what follows
    Seat* displaced_ = &nobody_;              // had the bias until the holder came
    const void* last_thread_ = nullptr;
    std::uint32_t streak_ = 0;
    std::uint32_t streak_for_bias_ = 2;
};

// A lock that succeeds only for the thread with the bias. It calls nothing, so a function that
// leaves every other case to a second one need not save any register.
class BiasedMutex::Shortcut : dapple::NonMovable {
public:
    [[gnu::always_inline]] explicit Shortcut(BiasedMutex& mutex) noexcept
        : seat_(mutex.enter_by_bias()) {}
    [[gnu::always_inline]] ~Shortcut() {
        if (seat_ != nullptr) leave(*seat_);
    }

    explicit operator bool() const noexcept { return seat_ != nullptr; }

private:
    Seat* seat_;
};

}  // namespace dapple
