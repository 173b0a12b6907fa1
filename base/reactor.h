#pragma once

#include <pthread.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/biased_mutex.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/non_movable.h"

namespace dapple {

class Reactor;
class Timer;

// A descriptor that becomes readable at a chosen time. Any thread may set it.
class Alarm {
public:
    Alarm();
    void set(Deadline deadline) const noexcept;
    void acknowledge() const noexcept;
    int fd() const noexcept { return fd_.get(); }

private:
    Fd fd_;
};

// Calls a handler on the service thread for as long as a descriptor is readable or hung up.
// Create and destroy it under the reactor's mutex, and destroy it before the descriptor closes.
// A handler may destroy its own watch.
class Watch : NonMovable {
public:
    // An unlocked handler runs without the mutex, so its watch must last until Reactor::stop().
    enum class Locking : bool { locked, unlocked };

    Watch(Reactor& reactor, int fd, std::function<void()> handler,
          Locking locking = Locking::locked);
    ~Watch();

    // Replaces EPOLLIN with other epoll events, or with none.
    void set_interest(std::uint32_t events) const noexcept;

private:
    friend class Reactor;
    struct Entry {
        std::function<void()> handler;
        Locking locking;
        bool cancelled = false;
    };

    Reactor& reactor_;
    int fd_;
    std::uint64_t id_;
};

// Calls a handler once on the service thread, under the reactor's mutex, which also guards the
// timer. A handler may restart or destroy its own timer.
class Timer : NonMovable {
public:
    Timer(Reactor& reactor, std::function<void()> handler);
    ~Timer() { cancel(); }

    // Replaces any earlier start.
    void start(Clock::duration delay) noexcept;
    void cancel() noexcept;

private:
    friend class Reactor;
    using Queue = std::multimap<Deadline, Timer*>;

    Reactor& reactor_;
    std::shared_ptr<std::function<void()>> handler_;
    Queue::node_type idle_node_;  // allocated ahead, so that starting cannot fail
    Queue::iterator position_;    // valid while `idle_node_` is empty
};

// A service thread, and the mutex that its handlers run under. The thread blocks all signals and
// uses no CPU while nothing happens. An exception from a handler is reported and goes no further.
class Reactor : NonMovable {
public:
    Reactor();
    ~Reactor() { stop(); }

    BiasedMutex& mutex() noexcept { return mutex_; }

    // Runs `task` soon on the service thread, without the mutex. Any thread may call this.
    void defer(std::function<void()> task);

    bool is_service_thread() const noexcept {
        return thread_ && ::pthread_equal(::pthread_self(), *thread_) != 0;
    }

    // No handler runs before this.
    void start();
    // Ends the thread; no handler runs afterwards. Call it without the mutex.
    void stop() noexcept;

private:
    friend class Watch;
    friend class Timer;

    void run() noexcept;
    void dispatch(std::uint64_t watch_id);
    void run_due_timers();
    void run_deferred();
    void wake() const noexcept;

    BiasedMutex mutex_;
    Timer::Queue timers_;
    Deadline alarm_time_ = kNever;
    Alarm alarm_;
    Fd epoll_;
    Fd wakeup_;

    std::mutex tables_mutex_;  // guards the next four; taken last
    std::unordered_map<std::uint64_t, std::shared_ptr<Watch::Entry>> watches_;
    std::uint64_t last_watch_id_ = 0;
    std::vector<std::function<void()>> deferred_;
    bool stop_requested_ = false;

    bool running_ = true;  // the service thread's own
    Watch alarm_watch_;
    Watch wakeup_watch_;
    std::optional<pthread_t> thread_;
};

}  // namespace dapple
