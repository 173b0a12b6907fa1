#include "soft_adapter/progress/scheduler.h"

#include <algorithm>
#include <bit>
#include <thread>
#include <utility>

#include "base/fork_guard.h"

// The counts and times here only decide who polls, so they are relaxed, and a lost update is no
// fault. What must not be lost goes through a mutex.
namespace dapple::soft {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

}  // namespace

Scheduler::Scheduler(Reactor& reactor)
    : active_(reactor),
      reactor_(reactor),
      timers_(reactor),
      burst_timers_(reactor),
      alarm_watch_(
          reactor, alarm_.fd(), [this] { on_alarm(); }, Watch::Locking::unlocked) {
    reactor.set_background_work([this] { return tend_in_background(); });
}

PollGroup& Scheduler::take_group() {
    if (!spare_groups_.empty()) {
        PollGroup& group = *spare_groups_.back();
        spare_groups_.pop_back();
        return group;
    }
    spare_groups_.reserve(std::bit_ceil(groups_.size() + 1));
    return groups_.emplace_back(domains_, active_);
}

// The lease.

void Scheduler::count_unattended_polls(std::uint32_t weight) noexcept {
    if (const Deadline lapse = lapsed_at_.load(kRelaxed); lapse != Deadline{}) [[unlikely]] {
        const std::lock_guard lock(lease_mutex_);
        if (lapsed_at_.exchange({}, kRelaxed) == lapse) lapses_.note_return(lapse, Clock::now());
    }
    const std::uint32_t polls = unattended_polls_.load(kRelaxed) + weight;
    unattended_polls_.store(polls < kPollsPerReview ? polls : 0, kRelaxed);
    if (polls < kPollsPerReview) return;

    const Deadline now = Clock::now();
    if (now - burst_began_.exchange(now, kRelaxed) > kBurstTime) return;
    const std::lock_guard lock(lease_mutex_);
    if (active_.is_attended() || !lapses_.allows_lease(now)) return;
    attended_since_ = now;
    set_attended(true);
    renew(now);
}

void Scheduler::review() noexcept {
    if (!active_.is_attended()) return;
    const Deadline now = Clock::now();
    if (now >= renew_at_.load(kRelaxed)) {
        const std::lock_guard lock(lease_mutex_);
        if (active_.is_attended()) renew(now);
    }
    if (Deadline due = audit_at_.load(kRelaxed);
        now >= due && audit_at_.compare_exchange_strong(due, now + kAuditPeriod, kRelaxed)) {
        audit();
    }
}

// Long copies have kept the program from polling often, so one more prompt poll will be proof
// enough of a tight loop. The next lease must outlast another such copy.
void Scheduler::note_long_work(std::size_t bytes) noexcept {
    const std::chrono::nanoseconds slow_copy(bytes / 2);
    if (slow_copy > kShortestLease) least_lease_.store(slow_copy, kRelaxed);
    if (active_.is_attended()) {
        review();
    } else {
        burst_began_.store(Clock::now(), kRelaxed);
        unattended_polls_.store(kPollsPerReview - 1, kRelaxed);
    }
}

void Scheduler::renew(Deadline now) noexcept {
    const auto lease =
        std::min<Clock::duration>(std::max({(now - attended_since_) / 2, lapses_.shortest_lease(),
                                            least_lease_.exchange(kShortestLease, kRelaxed)}),
                                  kLongestLease);
    renew_at_.store(now + lease / 2, kRelaxed);
    lease_ends_ = now + lease;
    alarm_.set(lease_ends_);
}

void Scheduler::set_attended(bool attended) noexcept {
    active_.attended_.store(attended, kRelaxed);
    burst_began_.store({}, kRelaxed);
    for (ReadySource* source : sources_) source->set_attended(attended);
}

void Scheduler::ask_for_reviews() noexcept {
    const std::lock_guard lock(active_.mutex_);
    for (PollGroup* group = active_.first(); group != nullptr;
         group = ActiveGroups::after(*group)) {
        group->due_.fetch_or(PollGroup::kReview, kRelaxed);
        group->reserved_for_.store(nullptr, kRelaxed);
    }
}

// The alarm stays set, for the reviews that are still to come.
void Scheduler::hand_over() noexcept {
    if (!active_.is_attended()) return;
    {
        const std::lock_guard lock(lease_mutex_);
        if (!active_.is_attended()) return;
        set_attended(false);
        ask_for_reviews();
    }
    if (tend(UINT8_MAX) != Tended::all) reactor_.wake();
}

void Scheduler::on_alarm() noexcept {
    alarm_.acknowledge();
    const std::lock_guard lock(lease_mutex_);
    const Deadline now = Clock::now();
    if (active_.is_attended()) {
        if (now < lease_ends_) return alarm_.set(lease_ends_);  // renewed just in time
        set_attended(false);
        lapsed_at_.store(now, kRelaxed);
    }
    ask_for_reviews();
    if (active_.first() != nullptr) alarm_.set(now + kShortestLease);
}

// Helping.

void Scheduler::audit() noexcept {
    const std::lock_guard lock(active_.mutex_);
    bool has_neglected = false;
    for (PollGroup* group = active_.first(); group != nullptr;
         group = ActiveGroups::after(*group)) {
        const std::uint32_t polls = group->own_polls_.load(kRelaxed);
        const bool is_polled =
            polls - std::exchange(group->own_polls_audited_, polls) >= kPollsToReserve;
        group->reserved_for_.store(is_polled ? group->own_poller_.load(kRelaxed) : nullptr,
                                   kRelaxed);
        // A thread that only posts can keep the lease, and help nobody.
        if ((group->due_.fetch_or(PollGroup::kReview, kRelaxed) & PollGroup::kReview) == 0) {
            group->audits_without_turn_ = 0;
        } else if (++group->audits_without_turn_ % kAuditsOfNeglect == 0) {
            group->due_.fetch_or(PollGroup::kUrgentTasks, kRelaxed);
            has_neglected = true;
        }
    }
    if (has_neglected) reactor_.wake();
}

bool Scheduler::help(PollGroup& group) noexcept {
    const std::unique_lock lock(group.domain(), std::try_to_lock);
    if (!lock) return false;
    group.poll();
    return note_if_long(group);
}

bool Scheduler::has_due(std::uint8_t due) noexcept {
    const std::lock_guard lock(active_.mutex_);
    for (PollGroup* group = active_.first(); group != nullptr;
         group = ActiveGroups::after(*group)) {
        if ((group->due_.load(kRelaxed) & due) != 0) return true;
    }
    return false;
}

// A poll has taken news that was not all its own, and the service thread may have looked already.
void Scheduler::pass_on_tasks() noexcept {
    if (!active_.is_attended() && has_due(PollGroup::kTasks)) reactor_.wake();
}

// A program's thread stops after one turn's worth of copying, since its wait may have a time-out.
Scheduler::Tended Scheduler::tend(std::uint8_t due) noexcept {
    bool tended_any = false;
    std::size_t spent = 0;
    for (PollGroup* group = active_.first(); group != nullptr;
         group = ActiveGroups::after(*group)) {
        if ((group->due_.load(kRelaxed) & due) == 0) continue;
        const std::unique_lock lock(group->domain(), std::try_to_lock);
        if (!lock) continue;
        group->tend();
        tended_any = true;
        spent += group->spent();
        if (spent >= PollGroup::kTurnBytes && !reactor_.is_service_thread()) break;
    }
    if (!has_due(due)) return Tended::all;
    return tended_any ? Tended::some : Tended::none;
}

bool Scheduler::tend_in_background() noexcept {
    if (active_.first() == nullptr) return false;
    Tended tended{};
    {
        const ForkGuard no_fork;
        tended = tend(active_.is_attended() ? PollGroup::kUrgentTasks : UINT8_MAX);
    }
    if (tended == Tended::none) {
        // It has often taken the core of the lock's holder. After a yield it would not get that
        // back until the next tick, however the program spun for what it has yet to place.
        std::this_thread::sleep_for(std::exchange(nap_, std::min(2 * nap_, kLongestNap)));
    } else {
        nap_ = kShortestNap;
    }
    return tended != Tended::all;
}

void Scheduler::catch_up() noexcept {
    bool may_have_any = false;
    for (ReadySource* source : sources_) may_have_any |= source->find_delivered();
    if (!may_have_any) return;
    for (PollGroup* next = active_.first(); PollGroup* group = next;) {
        next = ActiveGroups::after(*group);
        group->domain().lock_as_guest();
        const std::lock_guard lock(group->domain(), std::adopt_lock);
        group->catch_up();
    }
    pass_on_tasks();
}

}  // namespace dapple::soft
