#pragma once

#include "base/non_movable.h"
#include "base/signals_blocked.h"

namespace dapple {

// While one lives, the service threads of all IAs stay asleep, and the calling thread takes no
// signal. If the program has no other thread, nothing else in the process then touches memory.
class Solitude : NonMovable {
public:
    // A service thread has one for as long as it runs.
    class ServiceThread : dapple::NonMovable {
    public:
        ServiceThread() noexcept;
        ~ServiceThread();
    };

    // A service thread has one while it touches nothing but its stack. Its end waits for any
    // Solitude to end.
    class Rest : dapple::NonMovable {
    public:
        Rest() noexcept;
        ~Rest();
    };

    // It waits a few milliseconds at most for a service thread that is at work.
    Solitude() noexcept;
    ~Solitude();

    // Whether no other thread can run.
    bool is_complete() const noexcept { return is_complete_; }

private:
    SignalsBlocked signals_;
    bool is_complete_ = false;
};

}  // namespace dapple
