#pragma once

#include <pthread.h>

#include <boost/intrusive/list.hpp>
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

Fd new_epoll_set();

// A descriptor that becomes readable at a chosen time. Any thread may set it.
class Alarm {
public:
    Alarm();
    void set(Deadline deadline) const noexcept;
    void clear() const noexcept;
    void acknowledge() const noexcept;
    int fd() const noexcept { return fd_.get(); }

private:
    Fd fd_;
};

// The alarm of a queue of timers, under that queue's lock. `first` is the earliest deadline in the
// queue, or kNever.
class QueueAlarm {
public:
    void on_added(Deadline due) noexcept;
    void on_cancelled(Deadline due, Deadline first) noexcept;
    // Once it has gone off, and the timers that were due have left the queue.
    void rearm(Deadline first) noexcept;

    void acknowledge() const noexcept { alarm_.acknowledge(); }  // needs no lock
    int fd() const noexcept { return alarm_.fd(); }

private:
    // Timers come and go with each burst, so an alarm this near is left to go off for nothing. One
    // that is further off would wake a process that has long been idle.
    static constexpr std::chrono::milliseconds kSoon{500};

    Alarm alarm_;
    Deadline time_ = kNever;
};

template <typename Timers>
Deadline first_deadline(const Timers& timers) noexcept {
    return timers.empty() ? kNever : timers.begin()->first;
}

// Calls a handler on the service thread for as long as a descriptor is readable or hung up.
// Destroy it before the descriptor closes.
class Watch : NonMovable {
public:
    // A locked handler runs under the reactor's mutex, which also guards the watch, and may destroy
    // its own watch. An unlocked one runs under no lock, so its watch must last until stop().
    enum class Locking : bool { locked, unlocked };

    // A handler that takes only leaf locks, and returns false once it has heard enough. Any thread
    // that holds none of those may destroy its watch, and waits for a call that is under way.
    struct Leaf {
        std::function<bool()> handler;
    };

    Watch(Reactor& reactor, int fd, std::function<void()> handler,
          Locking locking = Locking::locked);
    Watch(Reactor& reactor, int fd, Leaf leaf);
    ~Watch();

    // Replaces EPOLLIN with other epoll events, or with none.
    void set_interest(std::uint32_t events) const noexcept;

private:
    friend class Reactor;
    struct Entry {
        std::function<void()> handler;
        Locking locking;
        bool cancelled = false;
        std::mutex running;  // held across an unlocked handler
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

// How the data path, which may neither take the reactor's mutex nor allocate, gets something done
// under that mutex. Create and destroy it under the mutex.
class DeferredWork : public boost::intrusive::list_base_hook<>, NonMovable {
public:
    DeferredWork(Reactor& reactor, std::function<void()> handler)
        : reactor_(reactor), handler_(std::move(handler)) {}
    ~DeferredWork();

    // Runs the handler soon on the service thread. Any thread may call this, under any lock.
    void raise() noexcept;

private:
    friend class Reactor;

    Reactor& reactor_;
    std::function<void()> handler_;
};

// A service thread, and the mutex that its handlers run under. The thread blocks all signals and
// uses no CPU while nothing happens. An exception from a handler is reported and goes no further.
class Reactor : NonMovable {
public:
    class Unlocked;

    Reactor();
    ~Reactor() { stop(); }

    BiasedMutex& mutex() noexcept { return mutex_; }

    // Runs `task` soon on the service thread, without the mutex. Any thread may call this.
    void defer(std::function<void()> task);

    bool is_service_thread() const noexcept {
        return thread_ && ::pthread_equal(::pthread_self(), *thread_) != 0;
    }

    // Sets work that follows each round of handlers, without the mutex. While it returns true the
    // thread does not sleep. Call this while the thread is not running.
    void set_background_work(std::function<bool()> work) noexcept { background_ = std::move(work); }
    // Brings on a round. Any thread may call this.
    void wake() const noexcept;

    // Waits, with the mutex given up, until no other thread is in an Unlocked section.
    void await_unlocked_sections() noexcept;

    // No handler runs before this.
    void start();
    // Ends the thread; no handler runs afterwards. Call it without the mutex.
    void stop() noexcept;

private:
    friend class Watch;
    friend class Timer;
    friend class DeferredWork;

    void run() noexcept;
    void dispatch(std::uint64_t watch_id);
    void run_due_timers();
    void run_deferred();
    void run_raised(std::size_t count);

    BiasedMutex mutex_;
    std::uint32_t unlocked_sections_ = 0;
    std::function<bool()> background_;
    Timer::Queue timers_;
    QueueAlarm alarm_;
    Fd epoll_;
    Fd wakeup_;

    std::mutex tables_mutex_;  // guards the next five; taken last
    std::unordered_map<std::uint64_t, std::shared_ptr<Watch::Entry>> watches_;
    std::uint64_t last_watch_id_ = 0;
    std::vector<std::function<void()>> deferred_;
    boost::intrusive::list<DeferredWork> raised_;
    bool stop_requested_ = false;

    bool running_ = true;  // the service thread's own
    Watch alarm_watch_;
    Watch wakeup_watch_;
    std::optional<pthread_t> thread_;
};

// Gives up the reactor's mutex for slow work, in a call that holds it and no other lock.
class Reactor::Unlocked : dapple::NonMovable {
public:
    explicit Unlocked(Reactor& reactor) noexcept : reactor_(reactor) {
        ++reactor_.unlocked_sections_;
        reactor_.mutex_.unlock();
    }
    ~Unlocked() {
        reactor_.mutex_.lock();
        --reactor_.unlocked_sections_;
    }

private:
    Reactor& reactor_;
};

}  // namespace dapple
