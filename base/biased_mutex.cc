#include "base/biased_mutex.h"

#include <algorithm>

#include "base/backoff.h"
#include "base/membarrier.h"

namespace dapple {
namespace {

// A withdrawal costs about as much as this many turns through the ordinary mutex.
constexpr std::uint32_t kLongestStreak = 512;

}  // namespace

// Registering takes milliseconds once a process has several threads, so do it early.
BiasedMutex::BiasedMutex() noexcept { can_fence_other_threads(); }

void BiasedMutex::lock_unbiased() noexcept {
    mutex_.lock();
    withdraw_bias();
    holder_ = nullptr;

    const void* self = __builtin_thread_pointer();
    streak_ = last_thread_ == self ? streak_ + 1 : 1;
    last_thread_ = self;
    if (streak_ == streak_for_bias_) grant_bias(self);
}

void BiasedMutex::withdraw_bias() noexcept {
    // Relaxed: the bias changes only under `mutex_`, and the barrier publishes the store.
    const Seat* seat = bias_.load(std::memory_order_relaxed);
    if (seat == &nobody_) return;
    bias_.store(&nobody_, std::memory_order_relaxed);

    // After the barrier, either the holder sees that the bias is gone or we see it inside.
    fence_other_threads();
    // Acquire pairs with the release in leave().
    for (Backoff backoff; seat->inside.load(std::memory_order_acquire);) backoff.pause();

    streak_for_bias_ = std::min(streak_for_bias_ * 4, kLongestStreak);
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

BiasedMutex::Visit::Visit(BiasedMutex& mutex) noexcept : host_(mutex) {
    host_.mutex_.lock();
    seat_ = host_.bias_.load(std::memory_order_relaxed);  // it changes only under `mutex_`
    const std::uint32_t streak_for_bias = host_.streak_for_bias_;
    host_.withdraw_bias();
    host_.streak_for_bias_ = streak_for_bias;
}

BiasedMutex::Visit::~Visit() {
    // Release pairs with either acquire in enter_by_bias().
    host_.bias_.store(seat_, std::memory_order_release);
    host_.mutex_.unlock();
}

}  // namespace dapple
