#include "base/biased_mutex.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/backoff.h"
#include "base/membarrier.h"

namespace dapple {
namespace {

// A withdrawal costs about as much as this many turns through the ordinary mutex.
constexpr std::uint32_t kLongestStreak = 512;

// A mutex goes to whoever runs, so a thread that copies in slices could keep it for ever.
constexpr std::chrono::microseconds kLongestUnfairWait{500};

}  // namespace

// Registering takes milliseconds once a process has several threads, so do it early.
BiasedMutex::BiasedMutex() noexcept { can_fence_other_threads(); }

void BiasedMutex::lock_unbiased() noexcept {
    wait_for_mutex();
    count_turn();
}

bool BiasedMutex::try_lock_unbiased() noexcept {
    if (!try_take_over()) return false;
    count_turn();
    return true;
}

void BiasedMutex::lock_as_guest() noexcept {
    if (Seat* seat = enter_by_bias()) {
        holder_ = seat;
    } else {
        wait_for_mutex();
    }
}

bool BiasedMutex::try_lock_as_guest() noexcept {
    Seat* seat = enter_by_bias();
    if (seat == nullptr) return try_take_over();
    holder_ = seat;
    return true;
}

void BiasedMutex::unlock_unbiased() noexcept {
    // Release pairs with either acquire in enter_by_bias().
    if (displaced_ != &nobody_) bias_.store(displaced_, std::memory_order_release);
    mutex_.unlock();
}

// `starved_` is relaxed throughout: it only decides who goes first.
void BiasedMutex::wait_for_mutex() noexcept {
    for (Backoff backoff; starved_.load(std::memory_order_relaxed) != 0;) backoff.pause();
    if (!mutex_.try_lock() &&
        !mutex_.try_lock_until(std::chrono::system_clock::now() + kLongestUnfairWait)) {
        starved_.fetch_add(1, std::memory_order_relaxed);
        mutex_.lock();
        starved_.fetch_sub(1, std::memory_order_relaxed);
    }
    displaced_ = withdraw_bias();
    // Acquire pairs with the release in leave().
    for (Backoff backoff; displaced_->inside.load(std::memory_order_acquire);) backoff.pause();
    holder_ = nullptr;
}

bool BiasedMutex::try_take_over() noexcept {
    // The first look at `inside` only saves a barrier. Acquire pairs with grant_bias().
    if (starved_.load(std::memory_order_relaxed) != 0 ||
        bias_.load(std::memory_order_acquire)->inside.load(std::memory_order_relaxed) ||
        !mutex_.try_lock()) {
        return false;
    }
    displaced_ = withdraw_bias();
    // Acquire pairs with the release in leave().
    if (displaced_->inside.load(std::memory_order_acquire)) {
        unlock_unbiased();
        return false;
    }
    holder_ = nullptr;
    return true;
}

// Returns the seat that had it. From now on, either its thread sees that or we see it inside.
BiasedMutex::Seat* BiasedMutex::withdraw_bias() noexcept {
    // Relaxed: the bias changes only under `mutex_`, and the barrier publishes the store.
    Seat* seat = bias_.load(std::memory_order_relaxed);
    if (seat == &nobody_) return seat;
    bias_.store(&nobody_, std::memory_order_relaxed);
    fence_other_threads();
    return seat;
}

void BiasedMutex::count_turn() noexcept {
    if (std::exchange(displaced_, &nobody_) != &nobody_) {
        streak_for_bias_ = std::min(streak_for_bias_ * 4, kLongestStreak);
    }
    const void* self = __builtin_thread_pointer();
    streak_ = last_thread_ == self ? streak_ + 1 : 1;
    last_thread_ = self;
    if (streak_ >= streak_for_bias_) grant_bias(self);
}

void BiasedMutex::grant_bias(const void* thread) noexcept {
    if (!can_fence_other_threads()) return;
    for (Seat& seat : seats_) {
        if (seat.thread == nullptr) seat.thread = thread;
        if (seat.thread != thread) continue;
        // Release pairs with the acquire in enter_by_bias().
        bias_.store(&seat, std::memory_order_release);
        return;
    }
}

}  // namespace dapple
