#pragma once

#include <atomic>
#include <cstdint>

#include "adapter/error.h"
#include "base/backoff.h"
#include "dapl/events/detours.h"
#include "dapl/events/listeners.h"
#include "dapl/events/sleep.h"

namespace dapple {

// The one thread that may wait on an EVD: how it sleeps, is woken and is turned out. It has no
// lock. Accesses that name no ordering are sequentially consistent, as EventCount needs.
class Waiter : NonMovable {
public:
    class Stay;
    class Sleep;

    Waiter(Detours& detours, Listeners& listeners) noexcept
        : detours_(detours), listeners_(listeners) {}

    // While it does, the CNO is not told of them.
    bool takes_arrivals() const noexcept { return takes_arrivals_.load(); }

    // The futex comes first. Until it has been woken every other poster sees a sleeper too, and so
    // none relies on this one, which may stop anywhere.
    void wake(Listeners::Snapshot seen) noexcept {
        wakeups_.wake_all();
        listeners_.remove_sleeper(seen);
    }

    bool is_waitable() const noexcept { return waitable_.load(); }
    void set_waitable(bool waitable) noexcept {
        waitable_.store(waitable);
        if (waitable) return;
        // A count, so that the waiter leaves even if the EVD is made waitable again at once.
        interruptions_.fetch_add(1);
        wake_if_asleep();
    }
    void abort() noexcept {
        aborted_.store(true);
        wake_if_asleep();
    }

    // Follows abort(), without the control lock.
    void await_departure() const noexcept {
        for (Backoff backoff; !detours_.is_clear_of(Detours::kWaiter);) backoff.pause();
    }

private:
    void wake_if_asleep() noexcept {
        if (const auto seen = listeners_.load(); seen.has_sleeper()) wake(seen);
    }

    Detours& detours_;
    Listeners& listeners_;
    EventCount wakeups_;
    std::uint64_t sleeps_ = 0;  // the waiter's own
    std::atomic<std::uint32_t> interruptions_ = 0;
    std::atomic<bool> takes_arrivals_ = false;
    std::atomic<bool> waitable_ = true;
    std::atomic<bool> aborted_ = false;
};

// One call of dat_evd_wait. The EVD may be freed as soon as this ends.
class Waiter::Stay : dapple::NonMovable {
public:
    explicit Stay(Waiter& waiter)
        : waiter_(waiter),
          is_admitted_(waiter.detours_.add(Detours::kWaiter)),
          interruptions_(waiter.interruptions_.load()) {}
    ~Stay() noexcept(false) {
        if (is_admitted_) waiter_.detours_.remove(Detours::kWaiter);
    }

    // False if another thread waits already.
    bool is_admitted() const noexcept { return is_admitted_; }

    // Relaxed: a late `true` costs a needless trigger, and `false` is followed by a fence.
    void take_arrivals(bool takes) const noexcept {
        waiter_.takes_arrivals_.store(takes, std::memory_order_relaxed);
    }

    // Why the wait must end, or DAT_SUCCESS.
    DAT_RETURN interruption() const noexcept {
        if (waiter_.aborted_.load()) return failure(DAT_ABORT);
        return waiter_.interruptions_.load() != interruptions_ ? kUnwaitable : DAT_RETURN{};
    }

    static constexpr DAT_RETURN kUnwaitable =
        failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE);

private:
    friend class Sleep;

    CancelOnlyAsleep cancellation_;
    Waiter& waiter_;
    bool is_admitted_;
    std::uint32_t interruptions_;
};

// While it lives, arrivals wake the waiter. Make one, look for events a last time, and then block.
class Waiter::Sleep : dapple::NonMovable {
public:
    explicit Sleep(const Stay& stay) noexcept : stay_(stay), epoch_(stay.waiter_.wakeups_.epoch()) {
        stay.waiter_.listeners_.add_sleeper(++stay.waiter_.sleeps_);
    }
    ~Sleep() { stay_.waiter_.listeners_.remove_sleeper(); }

    // False if a signal cut in.
    bool block(Deadline deadline) const {
        return stay_.waiter_.wakeups_.sleep(epoch_, deadline, stay_.cancellation_);
    }

private:
    const Stay& stay_;
    std::uint32_t epoch_;
};

}  // namespace dapple
