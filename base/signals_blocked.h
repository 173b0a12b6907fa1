#pragma once

#include <pthread.h>

#include <csignal>

#include "base/non_movable.h"

namespace dapple {

// While one lives, no handler runs on the calling thread.
class SignalsBlocked : NonMovable {
public:
    SignalsBlocked() noexcept {
        sigset_t all;
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

}  // namespace dapple
