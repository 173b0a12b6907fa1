#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "adapter/queues/progress_domain.h"
#include "base/clock.h"
#include "base/cpu.h"
#include "base/reactor.h"

namespace dapple::soft {

enum class Medium : std::uint8_t { shared_memory, tcp };

// One transport's links in a poll group. The group's lock is held for all of it.
class alignas(kCacheLinePair) Poller : NonMovable {
public:
    virtual ~Poller() = default;

    // Does what can be done now, visiting only the links that are busy.
    virtual void poll() noexcept = 0;
    // Comes every so often while the group is active, and when the IA ceases to be attended.
    virtual void review(Deadline now) noexcept = 0;
    // Whether it relies on being polled, since nothing else would tell of its traffic.
    virtual bool is_active() const noexcept = 0;
    // Places every message that its sender already counts as received.
    virtual void catch_up() noexcept {}
};

class ActiveGroups;

// The links that one completion queue polls, under the lock of their progress domain.
//
// Work comes in turns. A turn stops copying after kTurnBytes, and what is left waits as a task, so
// the lock is never held for long. Events that reach other threads, such as a doorbell or a timer,
// become tasks too, so those threads never wait for the lock.
class alignas(kCacheLinePair) PollGroup : NonMovable {
public:
    static constexpr std::size_t kTurnBytes = 2 << 20;

    // Something for the group's next turn to do. Destroy it under the group's lock.
    class Task : public boost::intrusive::list_base_hook<>, NonMovable {
    public:
        // The handler may destroy the task.
        Task(PollGroup& group, std::function<void()> handler)
            : group_(group), handler_(std::move(handler)) {}
        ~Task() { cancel(); }

        // Any thread may call these, under any lock. After raise_for_poll() it is for the caller
        // to see that the turn comes.
        void raise() noexcept;
        void raise_for_poll() noexcept;
        void cancel() noexcept;

    private:
        friend class PollGroup;

        PollGroup& group_;
        std::function<void()> handler_;
    };

    PollGroup(queues::DomainPool& domains, ActiveGroups& active)
        : active_(active), domain_(domains) {}

    queues::DomainMember& domain() noexcept { return domain_; }

    // The rest of this part needs the lock.
    template <typename T, typename... Arguments>
    T& poller(Medium medium, Arguments&... arguments) {
        auto& poller = pollers_[static_cast<std::size_t>(medium)];
        if (!poller) poller = std::make_unique<T>(*this, arguments...);
        return static_cast<T&>(*poller);
    }

    // Whatever checks a key and then uses it is part of a turn.
    void begin_turn() noexcept;
    void spend(std::size_t bytes) noexcept { spent_ += bytes; }
    std::size_t spent() const noexcept { return spent_; }
    bool is_spent() const noexcept { return spent_ >= kTurnBytes; }

    // Each is a turn: of all that can be done, of only what is due, and ahead of a revocation.
    void poll() noexcept {
        begin_turn();
        // Relaxed: a hint, which is read again under a mutex.
        if (due_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
            do_what_is_due();
        }
        for (const auto& poller : pollers_) {
            if (poller) poller->poll();
        }
    }
    void tend() noexcept;
    void catch_up() noexcept;

    // Whether the program is polling, so that a link may count on another look soon.
    bool will_be_polled() const noexcept;
    // For a poller that is about to rely on that. It asks will_be_polled() afterwards.
    void activate() noexcept;

private:
    friend class ActiveGroups;
    friend class GracePeriod;
    friend class Scheduler;

    // What may be due. The service thread raises urgent tasks, and will not wait for a poll.
    static constexpr std::uint8_t kTasks = 1;
    static constexpr std::uint8_t kUrgentTasks = 2;
    static constexpr std::uint8_t kReview = 4;

    // Relaxed: either way the group is served.
    bool is_reserved_for_another() const noexcept {
        const void* thread = reserved_for_.load(std::memory_order_relaxed);
        return thread != nullptr && thread != __builtin_thread_pointer();
    }
    [[gnu::cold]] void mark_used() noexcept;
    // Has whoever can get the lock give it a turn.
    void ask_for_turn() noexcept;
    void do_what_is_due() noexcept;
    bool run_next_task() noexcept;

    // Written in every turn. Other threads read the atomics now and then.
    std::size_t spent_ = 0;
    bool is_catching_up_ = false;
    bool is_used_ = false;  // it has had a turn since a grace period last found it idle
    std::atomic<std::uint64_t> epoch_seen_ = 0;
    std::atomic<std::uint32_t> own_polls_ = 0;  // by its completion queues
    std::atomic<const void*> own_poller_ = nullptr;

    // Seldom written, and read by every thread that polls.
    alignas(kCacheLinePair) ActiveGroups& active_;
    std::array<std::unique_ptr<Poller>, 2> pollers_;
    std::atomic<std::uint8_t> due_ = 0;
    std::atomic<bool> is_active_ = false;
    std::atomic<PollGroup*> next_active_ = nullptr;
    std::atomic<const void*> reserved_for_ = nullptr;  // the thread that keeps polling it
    queues::DomainMember domain_;

    // Guarded by the mutex of `active_`.
    boost::intrusive::list<Task> tasks_;
    PollGroup* previous_active_ = nullptr;
    std::uint32_t own_polls_audited_ = 0;
    std::uint32_t audits_without_turn_ = 0;

    PollGroup* next_used_ = nullptr;
};

// An IA's groups that have tasks or rely on being polled, and what else all its groups read.
//
// The list is changed under a leaf lock and read under none. No group is freed before the IA, so a
// reader that races with a change may see one twice, but misses none that stays in the list.
class alignas(kCacheLinePair) ActiveGroups : NonMovable {
public:
    explicit ActiveGroups(Reactor& reactor) noexcept : reactor_(reactor) {}

    // Acquire pairs with the releases in add() and remove(), for a group that is new.
    PollGroup* first() const noexcept { return first_.load(std::memory_order_acquire); }
    static PollGroup* after(const PollGroup& group) noexcept {
        return group.next_active_.load(std::memory_order_acquire);
    }

    // Relaxed: a group that acts on it is in the list, so a review follows any change.
    bool is_attended() const noexcept { return attended_.load(std::memory_order_relaxed); }

private:
    friend class PollGroup;
    friend class GracePeriod;
    friend class Scheduler;

    void add(PollGroup& group) noexcept;
    void remove(PollGroup& group) noexcept;

    std::atomic<PollGroup*> first_ = nullptr;
    std::atomic<bool> attended_ = false;
    Reactor& reactor_;
    alignas(kCacheLinePair) std::atomic<std::uint64_t> epoch_ = 0;  // counts grace periods
    alignas(kCacheLinePair) std::mutex mutex_;

    // The groups that have had a turn since a grace period last found them idle. One adds itself to
    // the first list, and whoever holds the mutex moves it to the second.
    std::atomic<PollGroup*> newly_used_ = nullptr;
    std::mutex used_mutex_;  // only ever tried
    PollGroup* first_used_ = nullptr;
};

// Acquire, for what was written before a grace period. Release, for the turns that it waits for.
inline void PollGroup::begin_turn() noexcept {
    spent_ = 0;
    if (!is_used_) mark_used();
    epoch_seen_.store(active_.epoch_.load(std::memory_order_acquire), std::memory_order_release);
}

inline bool PollGroup::will_be_polled() const noexcept {
    return active_.is_attended() && !is_catching_up_;
}

}  // namespace dapple::soft
