#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <vector>

#include "base/reactor.h"
#include "soft_adapter/progress/group_timer.h"
#include "soft_adapter/progress/lapse_record.h"
#include "soft_adapter/progress/poll_group.h"

namespace dapple::soft {

// How a transport learns, for the whole IA, which links have traffic. It takes only leaf locks.
class ReadySource {
public:
    // Raises the tasks of those links, for a poll. `polls` is the poller's count of them, by which
    // a costly look can be made seldom. False if there were none.
    virtual bool find_ready(std::uint32_t polls) noexcept = 0;
    // The same for every link with a message that its sender counts as received. When it returns,
    // no other thread is part-way through raising one of those. False if it never has any.
    virtual bool find_delivered() noexcept { return false; }
    // While the IA is attended the program is polling, and the service thread must not be woken for
    // traffic. Otherwise it must be.
    virtual void set_attended(bool attended) noexcept = 0;

protected:
    ~ReadySource() = default;
};

// Decides who drives each poll group: the thread that polls its completion queues, any other that
// polls, or the service thread.
//
// A program that polls in a tight loop makes the IA attended, and nobody is woken for traffic. It
// may stop at any moment, so it holds only a lease, which it renews by putting off an alarm. If the
// alarm goes off, the service thread takes over. Leases grow as the polling goes on, so that a
// short burst of polls delays a message only briefly and a long one is seldom interrupted. A
// program that turns out to wait for that alarm gets no lease: see LapseRecord.
//
// Meanwhile a poll that finds nothing helps one other active group, if its lock is free. An audit
// reserves each group for the thread that keeps polling it, and others then leave it alone. It
// gives the service thread any group that nobody has served for some time.
class Scheduler : NonMovable {
public:
    // This many polls within kBurstTime make a tight loop, and they must go on coming in each
    // lease.
    static constexpr std::uint32_t kPollsPerReview = 64;

    // What one completion queue keeps for the scheduler, under its own lock.
    struct Pace {
        std::uint32_t polls;
        bool found_ready = false;
        PollGroup* helped = nullptr;
    };

    explicit Scheduler(Reactor& reactor);
    ~Scheduler() { reactor_.set_background_work({}); }

    queues::DomainPool& domains() noexcept { return domains_; }
    ActiveGroups& groups() noexcept { return active_; }
    GroupTimers& timers() noexcept { return timers_; }
    // For those that come with every burst. Among the others they would set the alarm twice.
    GroupTimers& burst_timers() noexcept { return burst_timers_; }

    // These four need the control lock. A group that is given back has no links.
    void add_source(ReadySource& source) { sources_.push_back(&source); }
    PollGroup& take_group();
    void give_back(PollGroup& group) noexcept { spare_groups_.push_back(&group); }
    // Queues that are polled in turn must not all come to their reviews together.
    Pace new_pace() noexcept { return {.polls = paces_ += 37}; }

    // A poll by the program is these three, under its domain's lock. It counts as `weight` polls.
    void begin_poll(Pace& pace, std::uint32_t weight) noexcept {
        if (weight != 1) pace.polls |= kPollsPerReview - 1;
        if (!active_.is_attended()) count_unattended_polls(weight);
        if (++pace.polls % kPollsPerReview == 0) [[unlikely]] {
            review();
        }
        for (ReadySource* source : sources_) pace.found_ready |= source->find_ready(pace.polls);
    }
    // True if that was long work.
    bool poll_own(PollGroup& group, std::uint32_t weight) noexcept {
        group.poll();
        const bool was_long = note_if_long(group);
        if (was_long) weight = kPollsPerReview;
        // Relaxed: they only steer the audit.
        group.own_polls_.store(group.own_polls_.load(std::memory_order_relaxed) + weight,
                               std::memory_order_relaxed);
        group.own_poller_.store(__builtin_thread_pointer(), std::memory_order_relaxed);
        return was_long;
    }
    void end_poll(Pace& pace) noexcept {
        if (pace.found_ready) [[unlikely]] {
            pace.found_ready = false;
            pass_on_tasks();
        }
    }

    // Follows a turn of the program's. True if that was long work.
    bool note_if_long(const PollGroup& group) noexcept {
        if (group.spent() < kLongWork) [[likely]] {
            return false;
        }
        note_long_work(group.spent());
        return true;
    }

    // The next active group, unless another thread keeps polling it. It needs the same lock.
    PollGroup* next_to_help(Pace& pace) const noexcept {
        PollGroup* group = pace.helped != nullptr ? ActiveGroups::after(*pace.helped) : nullptr;
        if (group == nullptr) group = active_.first();
        pace.helped = group;
        return group != nullptr && !group->is_reserved_for_another() ? group : nullptr;
    }

    // The rest come with no domain's lock. True if that was long work.
    bool help(PollGroup& group) noexcept;
    // The calling thread has been polling, and is about to sleep.
    void hand_over() noexcept;
    // Places every message that its sender already counts as received, ahead of a revocation.
    void catch_up() noexcept;

private:
    static constexpr std::chrono::microseconds kBurstTime{100};
    static constexpr std::chrono::microseconds kShortestLease = LapseRecord::kShortestLease;
    static constexpr std::chrono::microseconds kLongestLease{4000};
    static constexpr std::chrono::microseconds kAuditPeriod{250};
    static constexpr std::chrono::microseconds kShortestNap{12};
    static constexpr std::chrono::microseconds kLongestNap{100};
    static constexpr std::uint32_t kPollsToReserve = 4;  // between two audits
    static constexpr std::uint32_t kAuditsOfNeglect = 4;
    static constexpr std::size_t kLongWork = 32 * 1024;  // bytes

    enum class Tended : std::uint8_t { all, some, none };

    void count_unattended_polls(std::uint32_t weight) noexcept;
    void review() noexcept;
    void note_long_work(std::size_t bytes) noexcept;
    void pass_on_tasks() noexcept;
    void audit() noexcept;
    bool has_due(std::uint8_t due) noexcept;
    Tended tend(std::uint8_t due) noexcept;
    bool tend_in_background() noexcept;
    void on_alarm() noexcept;

    // These need `lease_mutex_`.
    void renew(Deadline now) noexcept;
    void set_attended(bool attended) noexcept;
    void ask_for_reviews() noexcept;

    // Read by every poll, and written a few times in a millisecond at most.
    ActiveGroups active_;
    std::vector<ReadySource*> sources_;
    std::atomic<Deadline> renew_at_;
    std::atomic<Deadline> audit_at_;

    // Written by every poll while the IA is unattended.
    alignas(kCacheLinePair) std::atomic<std::uint32_t> unattended_polls_ = 0;
    std::atomic<Deadline> burst_began_;
    std::atomic<Deadline> lapsed_at_;  // until the next poll
    std::atomic<Clock::duration> least_lease_{kShortestLease};

    alignas(kCacheLinePair) std::mutex lease_mutex_;  // before the leaves
    Deadline attended_since_;
    Deadline lease_ends_;
    LapseRecord lapses_;

    Reactor& reactor_;
    queues::DomainPool domains_;
    GroupTimers timers_;
    GroupTimers burst_timers_;
    std::deque<PollGroup> groups_;
    std::vector<PollGroup*> spare_groups_;  // with room for all
    std::uint32_t paces_ = 0;
    std::chrono::microseconds nap_ = kShortestNap;  // the service thread's, for a lock that is busy
    Alarm alarm_;
    Watch alarm_watch_;
};

}  // namespace dapple::soft
