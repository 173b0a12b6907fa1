#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "base/backoff.h"
#include "base/futex.h"
#include "base/non_movable.h"

namespace dapple {

// The threads that wait on one object: a condition variable for the IA's mutex, which can also
// turn its waiters out so that the object may be freed.
class Sleepers {
public:
    // Counts a thread as a waiter, asleep or not, while it lives. MPIs end a waiting thread with
    // pthread_cancel, so that is held off until the thread sleeps, when it holds nothing else. It
    // then unwinds, and no caller may be noexcept.
    class Visit : NonMovable {
    public:
        // Sequentially consistent: a waiter and whoever interrupts it must not miss each other.
        explicit Visit(Sleepers& sleepers) : sleepers_(sleepers) {
            ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
            first_ = sleepers.waiters_.fetch_add(1) == 0;
        }
        // Release pairs with the acquire in await_none(). The object may be gone after it.
        ~Visit() noexcept(false) {
            sleepers_.waiters_.fetch_sub(1, std::memory_order_release);
            ::pthread_setcancelstate(cancel_state_, nullptr);
        }

        bool is_first() const noexcept { return first_; }

        // Call it without the mutex. False if a signal cut in. A cancellation may come at any
        // instruction, which only a function with nothing to clean up can bear: hence not inline.
        [[gnu::noinline]] bool sleep(std::uint32_t ticket, Deadline deadline) const {
            int cancel_type = 0;
            ::pthread_setcancelstate(cancel_state_, nullptr);
            ::pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &cancel_type);
            const bool undisturbed = futex_wait(sleepers_.wakeups_, ticket, deadline);
            ::pthread_setcanceltype(cancel_type, nullptr);
            ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
            return undisturbed;
        }

    private:
        Sleepers& sleepers_;
        int cancel_state_ = 0;  // the program's
        bool first_;
    };

    // Relaxed in these two: what follows from them is settled under the mutex.
    bool any() const noexcept { return waiters_.load(std::memory_order_relaxed) != 0; }
    bool aborted() const noexcept { return aborted_.load(std::memory_order_relaxed); }

    // Take a ticket under the mutex, and sleep on it outside.
    // Relaxed: the mutex orders the ticket against wake().
    std::uint32_t ticket() const noexcept { return wakeups_.load(std::memory_order_relaxed); }

    // These two need the mutex.
    void wake() noexcept {
        wakeups_.fetch_add(1, std::memory_order_relaxed);
        if (any()) futex_wake_all(wakeups_);
    }
    void abort() noexcept {
        aborted_.store(true, std::memory_order_relaxed);
        wake();
    }

    // Follows abort(), without the mutex.
    void await_none() const noexcept {
        for (Backoff backoff; waiters_.load(std::memory_order_acquire) != 0;) backoff.pause();
    }

private:
    std::atomic<std::uint32_t> waiters_ = 0;
    std::atomic<std::uint32_t> wakeups_ = 0;
    std::atomic<bool> aborted_ = false;
};

}  // namespace dapple
