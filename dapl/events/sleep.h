#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "base/futex.h"
#include "base/non_movable.h"

namespace dapple {

// MPIs end a waiting thread with pthread_cancel. While this lives, that is held off until the
// thread sleeps, when it holds no lock. It then unwinds, and no caller may be noexcept.
class CancelOnlyAsleep : NonMovable {
public:
    CancelOnlyAsleep() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &program_state_); }
    ~CancelOnlyAsleep() noexcept(false) { ::pthread_setcancelstate(program_state_, nullptr); }

    int program_state() const noexcept { return program_state_; }

private:
    int program_state_ = 0;
};

// A condition variable with no lock. A thread reads the epoch, tests its condition, and then sleeps
// unless the epoch has moved. Sequentially consistent, so that the test sees whatever came before
// any advance that the read saw.
class EventCount {
public:
    std::uint32_t epoch() const noexcept { return epoch_.load(); }

    // False if a signal cut in. A cancellation may come at any instruction, which only a function
    // with nothing to clean up can bear: hence not inline.
    [[gnu::noinline]] bool sleep(std::uint32_t epoch, Deadline deadline,
                                 const CancelOnlyAsleep& cancellation) const {
        int cancel_type = 0;
        ::pthread_setcancelstate(cancellation.program_state(), nullptr);
        ::pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &cancel_type);
        const bool undisturbed = futex_wait(epoch_, epoch, deadline);
        ::pthread_setcanceltype(cancel_type, nullptr);
        ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
        return undisturbed;
    }

    void wake_all() noexcept {
        epoch_.fetch_add(1);
        futex_wake_all(epoch_);
    }

private:
    std::atomic<std::uint32_t> epoch_ = 0;
};

}  // namespace dapple
