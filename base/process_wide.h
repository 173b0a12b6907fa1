#pragma once

#include <mutex>

#include "base/fork_guard.h"
#include "base/non_movable.h"

namespace dapple {

// A mutex that a forked child finds free.
class ProcessMutex {
public:
    void lock() noexcept {
        ForkGuard::enter();
        mutex_.lock();
    }
    bool try_lock() noexcept {
        ForkGuard::enter();
        if (mutex_.try_lock()) return true;
        ForkGuard::leave();
        return false;
    }
    void unlock() noexcept {
        mutex_.unlock();
        ForkGuard::leave();
    }

private:
    std::mutex mutex_;
};

// State that all of a process's IAs share, for a constinit variable. It is made on first use and
// never destroyed, since threads and exit handlers call DAT while the process exits.
template <typename T>
class ProcessWide : NonMovable {
public:
    class Access : dapple::NonMovable {
    public:
        explicit Access(ProcessWide& state) : lock_(state.mutex_), value_(state.value()) {}

        T& operator*() const noexcept { return value_; }
        T* operator->() const noexcept { return &value_; }

    private:
        std::lock_guard<ProcessMutex> lock_;
        T& value_;
    };

    // Only the first can throw.
    Access lock() { return Access(*this); }

private:
    T& value() {
        if (value_ == nullptr) value_ = new T;
        return *value_;
    }

    ProcessMutex mutex_;
    T* value_ = nullptr;
};

}  // namespace dapple
