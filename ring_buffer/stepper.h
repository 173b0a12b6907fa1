#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>

#include "base/non_movable.h"

namespace dapple::ring_buffer {

// For tests: a thread that runs only while its caller waits, and only for a given number of steps.
// A step is an access to a SteppedAtomic, so a test chooses the interleaving and can repeat it.
class Stepper : NonMovable {
public:
    static constexpr std::uint64_t kToTheEnd = std::numeric_limits<std::uint64_t>::max();

    ~Stepper() {
        resume(kToTheEnd);
        start([this] { leaving_ = true; }, kToTheEnd);
    }

    // These two give true if the work is done, and false if the thread has stopped in it.
    bool start(std::function<void()> work, std::uint64_t steps) {
        work_ = std::move(work);
        return resume(steps);
    }

    bool resume(std::uint64_t steps) {
        if (done()) return true;
        steps_ = steps;
        give_turn(Turn::stepper);
        await_turn(Turn::caller);
        return done();
    }

    bool done() const { return work_ == nullptr; }

    // On any other thread this does nothing.
    static void step() {
        Stepper* self = current_;
        if (self == nullptr) return;
        while (self->steps_ == 0) {
            self->give_turn(Turn::caller);
            self->await_turn(Turn::stepper);
        }
        --self->steps_;
    }

private:
    enum class Turn : bool { caller, stepper };

    void serve() {
        current_ = this;
        while (!leaving_) {
            await_turn(Turn::stepper);
            work_();
            work_ = nullptr;
            give_turn(Turn::caller);
        }
    }

    void give_turn(Turn turn) {
        {
            const std::lock_guard lock(mutex_);
            turn_ = turn;
        }
        changed_.notify_one();
    }

    void await_turn(Turn turn) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return turn_ == turn; });
    }

    static inline thread_local Stepper* current_ = nullptr;

    std::mutex mutex_;
    std::condition_variable changed_;
    Turn turn_ = Turn::caller;  // whoever has it may use what follows
    std::function<void()> work_;
    std::uint64_t steps_ = 0;
    bool leaving_ = false;
    std::jthread thread_{[this] { serve(); }};
};

// Stands in for std::atomic. Only one thread runs at a time, so a plain value will do.
template <typename T>
class SteppedAtomic {
public:
    SteppedAtomic(T value = {}) : value_(value) {}  // NOLINT(google-explicit-constructor)

    T load(std::memory_order = {}) const {
        Stepper::step();
        return value_;
    }
    void store(T value, std::memory_order = {}) {
        Stepper::step();
        value_ = value;
    }
    T fetch_add(T amount) {
        Stepper::step();
        return std::exchange(value_, value_ + amount);
    }
    T fetch_sub(T amount) { return fetch_add(-amount); }

    bool compare_exchange_strong(T& expected, T value) {
        Stepper::step();
        const T found = value_;
        if (found == expected) value_ = value;
        return std::exchange(expected, found) == found;
    }

private:
    T value_;
};

}  // namespace dapple::ring_buffer
