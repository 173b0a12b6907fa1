#pragma once

#include "base/non_movable.h"
#include "base/process_wide.h"
#include "dapl/hooks/call.h"

namespace dapple::hooks {

// The part of a built-in hook that sees every call. It lasts as long as the process.
class Layer : NonMovable {
public:
    // Not noexcept: a thread that is cancelled inside a provider unwinds through it.
    virtual DAT_RETURN on_call(const Call& call) = 0;

    // In the child of a fork, which has one thread.
    virtual void forked() noexcept {}

protected:
    ~Layer() = default;
};

// Points every entry of `calls` at `layer`, whose calls pass on to what the entry was.
void interpose(Layer& layer, DAPPLE_CALLS& calls);

// Guards the state of all the built-in hooks. Never hold it while a call is passed on.
ProcessMutex& state_mutex() noexcept;

}  // namespace dapple::hooks
