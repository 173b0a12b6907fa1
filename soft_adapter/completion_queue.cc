#include "soft_adapter/completion_queue.h"

#include <algorithm>
#include <mutex>

namespace dapple::soft {

CompletionQueue::~CompletionQueue() {
    if (own_group_ != nullptr) scheduler_.give_back(*own_group_);
}

PollGroup& CompletionQueue::group_for(CompletionQueue& requests, CompletionQueue& receives) {
    CompletionQueue& owner = requests.feeds_ > receives.feeds_ ? requests : receives;
    if (owner.own_group_ == nullptr) owner.own_group_ = &owner.scheduler_.take_group();
    return *owner.own_group_;
}

CompletionQueue::Feed::Feed(CompletionQueue& queue, PollGroup& group)
    : queue_(queue), group_(group) {
    const queues::ReentrantLock lock(queue.domain());
    const auto known = std::ranges::find(queue.sources_, &group, &Source::group);
    if (known != queue.sources_.end()) {
        ++known->feeds;
    } else {
        queue.sources_.push_back({&group, 1});
    }
    ++queue.feeds_;
}

CompletionQueue::Feed::~Feed() {
    const queues::ReentrantLock lock(queue_.domain());
    const auto source = std::ranges::find(queue_.sources_, &group_, &Source::group);
    if (--source->feeds == 0) queue_.sources_.erase(source);
    --queue_.feeds_;
}

void CompletionQueue::drive(std::uint32_t weight) noexcept {
    scheduler_.begin_poll(pace_, weight);
    std::size_t spent = 0;
    for (auto source = sources_.begin(); source != sources_.end(); ++source) {
        PollGroup& group = *source->group;
        if (!scheduler_.poll_own(group, weight)) [[likely]] {
            continue;
        }
        count_long_poll();
        spent += group.spent();
        if (spent < PollGroup::kTurnBytes) continue;
        // The rest go first next time.
        std::rotate(sources_.begin(), source + 1, sources_.end());
        break;
    }
    scheduler_.end_poll(pace_);
}

PollGroup* CompletionQueue::next_to_help() noexcept {
    PollGroup* group = scheduler_.next_to_help(pace_);
    const bool is_own = std::ranges::find(sources_, group, &Source::group) != sources_.end();
    return is_own ? nullptr : group;
}

void CompletionQueue::drive_all() noexcept {
    drive();
    PollGroup* other = next_to_help();
    if (other != nullptr && other->domain().shares_domain_with(domain())) {
        other->poll();
    } else {
        help(other);
    }
}

void CompletionQueue::count_watch(const PollGroup& group) noexcept {
    if (!scheduler_.note_if_long(group)) return;
    scheduler_.begin_poll(pace_, 1);
    scheduler_.end_poll(pace_);
}

// Waiting for another thread's turn takes as long as a turn of our own.
[[gnu::always_inline]] inline void CompletionQueue::lock_for_poll() noexcept {
    if (domain().try_lock()) [[likely]] {
        return;
    }
    count_long_poll();
    domain().lock();
}

// A sender whose requests all finish on the spot makes no polls that find nothing, and its core
// would be disturbed for each answer. So every so many takes stand for as many polls.
std::size_t CompletionQueue::poll(adapter::PolledCompletion& out) noexcept {
    lock_for_poll();
    const bool stands_for_many = takes_left_ <= 0;
    if (stands_for_many) [[unlikely]] {
        takes_left_ = Scheduler::kPollsPerReview;
        drive(Scheduler::kPollsPerReview);
    } else if (empty()) {
        drive();
    }

    const std::size_t found = empty() ? 0 : take(out);
    if (found != 0) {
        --takes_left_;
        yield_policy_.start_over();
    }
    const bool should_yield = found == 0 && yield_policy_.is_due();
    PollGroup* other = found == 0 || stands_for_many ? next_to_help() : nullptr;
    domain().unlock();

    help(other);
    if (should_yield) yield_policy_.yield();
    return found;
}

std::size_t CompletionQueue::pending() noexcept {
    lock_for_poll();
    drive();
    PollGroup* other = next_to_help();
    const std::size_t count = size();
    domain().unlock();
    help(other);
    return count;
}

}  // namespace dapple::soft
