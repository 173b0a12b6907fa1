#include "base/reactor.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/backoff.h"
#include "base/fork_guard.h"
#include "base/log.h"
#include "base/signals_blocked.h"
#include "base/solitude.h"

namespace dapple {
namespace {

// A thread's stack is as large as ulimit -s, which batch jobs set high, and counts against ulimit
// -v.
class ModestStack : NonMovable {
public:
    ModestStack() noexcept {
        constexpr rlim_t kUsual = 8 << 20;
        constexpr rlim_t kShareOfAddressSpace = 32;
        rlimit space{RLIM_INFINITY, RLIM_INFINITY};
        ::getrlimit(RLIMIT_AS, &space);
        const rlim_t most = std::max(space.rlim_cur / kShareOfAddressSpace, kUsual);
        std::size_t size = 0;
        ::pthread_attr_init(&attributes_);
        ::pthread_attr_getstacksize(&attributes_, &size);
        if (size > most) ::pthread_attr_setstacksize(&attributes_, most);
    }
    ~ModestStack() { ::pthread_attr_destroy(&attributes_); }

    const pthread_attr_t* attributes() const noexcept { return &attributes_; }

private:
    pthread_attr_t attributes_{};
};

void run_reporting_failure(const std::function<void()>& handler) noexcept {
    try {
        handler();
    } catch (const std::exception& error) {
        log_problem("background work failed: %s", error.what());
    }
}

// A thread with a short time slice preempts a busy one as soon as it wakes, from Linux 6.12.
void ask_for_short_slices() noexcept {
    struct {  // sched_attr, whose header clashes with the C library's
        std::uint32_t size, policy;
        std::uint64_t flags;
        std::uint32_t nice, priority;
        std::uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes{};
    if (::syscall(__NR_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
    attributes.runtime_ns = 100'000;
    ::syscall(__NR_sched_setattr, 0, &attributes, 0);
}

// Returns how many are ready, or -1.
int rest_until_ready(int epoll, std::span<epoll_event> ready, int timeout) noexcept {
    const Solitude::Rest rest;
    const int count = ::epoll_wait(epoll, ready.data(), static_cast<int>(ready.size()), timeout);
    return count < 0 && errno == EINTR ? 0 : count;
}

}  // namespace

Fd new_epoll_set() { return Fd::lasting(checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")); }

Alarm::Alarm()
    : fd_(Fd::lasting(checked(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
                              "timerfd_create"))) {}

void Alarm::set(Deadline deadline) const noexcept {
    const itimerspec once{.it_value = to_timespec(deadline.time_since_epoch())};
    ::timerfd_settime(fd(), TFD_TIMER_ABSTIME, &once, nullptr);
}

void Alarm::clear() const noexcept {
    const itimerspec never{};
    ::timerfd_settime(fd(), 0, &never, nullptr);
}

void Alarm::acknowledge() const noexcept {
    eventfd_t expirations = 0;
    ::eventfd_read(fd(), &expirations);
}

void QueueAlarm::on_added(Deadline due) noexcept {
    if (due < time_) rearm(due);
}

void QueueAlarm::on_cancelled(Deadline due, Deadline first) noexcept {
    if (due != time_ || due - Clock::now() < kSoon) return;
    if (first == kNever) alarm_.clear();
    rearm(first);
}

void QueueAlarm::rearm(Deadline first) noexcept {
    time_ = first;
    if (first != kNever) alarm_.set(first);
}

Watch::Watch(Reactor& reactor, int fd, std::function<void()> handler, Locking locking)
    : reactor_(reactor), fd_(fd) {
    auto entry = std::make_shared<Entry>();
    entry->handler = std::move(handler);
    entry->locking = locking;
    const std::lock_guard lock(reactor.tables_mutex_);
    id_ = ++reactor.last_watch_id_;
    reactor.watches_.emplace(id_, std::move(entry));
    epoll_event interest{.events = EPOLLIN, .data = {.u64 = id_}};
    if (::epoll_ctl(reactor.epoll_.get(), EPOLL_CTL_ADD, fd, &interest) != 0) {
        reactor.watches_.erase(id_);
        throw_errno("epoll_ctl");
    }
}

Watch::Watch(Reactor& reactor, int fd, Leaf leaf)
    : Watch(
          reactor, fd,
          [&reactor, fd, handler = std::move(leaf.handler)] {
              if (!handler()) ::epoll_ctl(reactor.epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
          },
          Locking::unlocked) {}

Watch::~Watch() {
    ::epoll_ctl(reactor_.epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
    std::unique_lock tables_lock(reactor_.tables_mutex_);
    const std::shared_ptr<Entry> entry = reactor_.watches_.extract(id_).mapped();
    tables_lock.unlock();
    const std::lock_guard lock(entry->running);
    entry->cancelled = true;
}

void Watch::set_interest(std::uint32_t events) const noexcept {
    epoll_event interest{.events = events, .data = {.u64 = id_}};
    ::epoll_ctl(reactor_.epoll_.get(), EPOLL_CTL_MOD, fd_, &interest);
}

Timer::Timer(Reactor& reactor, std::function<void()> handler)
    : reactor_(reactor), handler_(std::make_shared<std::function<void()>>(std::move(handler))) {
    Queue nursery;
    idle_node_ = nursery.extract(nursery.emplace(kNever, this));
}

void Timer::start(Clock::duration delay) noexcept {
    cancel();
    const Deadline due = Clock::now() + delay;
    idle_node_.key() = due;
    position_ = reactor_.timers_.insert(std::exchange(idle_node_, {}));
    reactor_.alarm_.on_added(due);
}

void Timer::cancel() noexcept {
    if (!idle_node_.empty()) return;
    idle_node_ = reactor_.timers_.extract(position_);
    reactor_.alarm_.on_cancelled(idle_node_.key(), first_deadline(reactor_.timers_));
}

DeferredWork::~DeferredWork() {
    const std::lock_guard lock(reactor_.tables_mutex_);
    if (is_linked()) reactor_.raised_.erase(reactor_.raised_.iterator_to(*this));
}

void DeferredWork::raise() noexcept {
    const std::lock_guard lock(reactor_.tables_mutex_);
    if (is_linked()) return;
    reactor_.raised_.push_back(*this);
    reactor_.wake();
}

Reactor::Reactor()
    : epoll_(new_epoll_set()),
      wakeup_(Fd::lasting(checked(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd"))),
      alarm_watch_(*this, alarm_.fd(), [this] { run_due_timers(); }),
      wakeup_watch_(
          *this, wakeup_.get(), [this] { run_deferred(); }, Watch::Locking::unlocked) {}

void Reactor::start() {
    // A new thread inherits its creator's mask, which leaves no moment when it could take a signal.
    const SignalsBlocked blocked;
    const auto start = [](void* reactor) -> void* {
        static_cast<Reactor*>(reactor)->run();
        return nullptr;
    };
    pthread_t thread{};
    if (const int error = ::pthread_create(&thread, ModestStack().attributes(), start, this)) {
        throw std::system_error(error, std::generic_category(), "pthread_create");
    }
    thread_ = thread;
}

void Reactor::defer(std::function<void()> task) {
    const std::lock_guard lock(tables_mutex_);
    deferred_.push_back(std::move(task));
    wake();
}

void Reactor::await_unlocked_sections() noexcept {
    for (Backoff backoff; unlocked_sections_ != 0; mutex_.lock()) {
        mutex_.unlock();
        backoff.pause();
    }
}

void Reactor::stop() noexcept {
    if (!thread_) return;
    {
        const std::lock_guard lock(tables_mutex_);
        stop_requested_ = true;
    }
    wake();
    ::pthread_join(*thread_, nullptr);
    thread_.reset();
}

void Reactor::wake() const noexcept { ::eventfd_write(wakeup_.get(), 1); }

void Reactor::run() noexcept {
    ::pthread_setname_np(::pthread_self(), "dapple");
    ask_for_short_slices();
    ::prctl(PR_SET_TIMERSLACK, 1000UL, 0UL, 0UL, 0UL);  // ns; the usual 50 us exceeds its naps
    const Solitude::ServiceThread service_thread;
    std::array<epoll_event, 64> ready{};
    for (bool busy = false; running_; busy = background_ && background_()) {
        const int count = rest_until_ready(epoll_.get(), ready, busy ? 0 : -1);
        if (count < 0) return;  // the program closed our descriptors
        for (int i = 0; i < count; ++i) dispatch(ready[i].data.u64);
    }
}

void Reactor::dispatch(std::uint64_t watch_id) {
    std::shared_ptr<Watch::Entry> entry;
    {
        const std::lock_guard lock(tables_mutex_);
        const auto found = watches_.find(watch_id);
        if (found == watches_.end()) return;
        entry = found->second;
    }
    if (entry->locking == Watch::Locking::unlocked) {
        const std::lock_guard lock(entry->running);
        if (!entry->cancelled) run_reporting_failure(entry->handler);
        return;
    }
    const ForkGuard no_fork;
    const std::lock_guard lock(mutex_);
    if (!entry->cancelled) run_reporting_failure(entry->handler);
}

void Reactor::run_due_timers() {
    alarm_.acknowledge();
    const Deadline now = Clock::now();
    while (!timers_.empty() && timers_.begin()->first <= now) {
        Timer& timer = *timers_.begin()->second;
        timer.cancel();
        const auto handler = timer.handler_;  // outlives a timer that it destroys
        run_reporting_failure(*handler);
    }
    alarm_.rearm(first_deadline(timers_));
}

void Reactor::run_deferred() {
    eventfd_t wakeups = 0;
    ::eventfd_read(wakeup_.get(), &wakeups);
    std::vector<std::function<void()>> tasks;
    std::size_t raised = 0;
    {
        const std::lock_guard lock(tables_mutex_);
        tasks.swap(deferred_);
        raised = raised_.size();
        running_ = !stop_requested_;
    }
    run_raised(raised);
    for (const auto& task : tasks) run_reporting_failure(task);
}

// One for each hold of the mutex. What is raised meanwhile waits for the next round.
void Reactor::run_raised(std::size_t count) {
    for (; count != 0; --count) {
        const ForkGuard no_fork;
        const std::lock_guard lock(mutex_);
        std::unique_lock tables_lock(tables_mutex_);
        if (raised_.empty()) return;
        const DeferredWork& work = raised_.front();
        raised_.pop_front();
        tables_lock.unlock();
        run_reporting_failure(work.handler_);
    }
}

}  // namespace dapple
