#include "soft_adapter/completion_queue.h"

namespace dapple::soft {

CompletionQueue::Reservation::Reservation(adapter::CompletionQueue* queue, Quota& quota)
    : queue_(static_cast<CompletionQueue*>(queue)), node_{{&quota}}, account_(&node_.front()) {
    grow_to(quota.limit);
}

CompletionQueue::Reservation::~Reservation() {
    if (queue_ == nullptr) return;
    queue_->reserved_ -= held_;
    std::exchange(account_->quota, &queue_->unclaimed_)->used -= account_->queued;
    std::list<Account>& orphans = queue_->orphans_;
    if (account_->queued != 0) orphans.splice(orphans.end(), node_);
    // Completions are taken in order, so any that is settled behind the first will not wait long.
    while (!orphans.empty() && orphans.front().queued == 0) orphans.pop_front();
}

void CompletionQueue::Reservation::grow_to(std::uint32_t limit) {
    if (queue_ == nullptr || limit <= held_) return;
    const std::size_t reserved = queue_->reserved_ + (limit - held_);
    // Any entry that is there now may be one that no reservation covers.
    queue_->entries_.reserve(reserved + queue_->marker_room_ + queue_->entries_.size());
    queue_->reserved_ = reserved;
    held_ = limit;
}

[[gnu::always_inline]] inline std::size_t CompletionQueue::take(adapter::Completion& out) noexcept {
    const std::size_t available = entries_.size();
    const Entry& entry = entries_.front();
    out = entry.completion;
    --entry.account->queued;
    --entry.account->quota->used;
    entries_.pop();
    entries_.rewind_if_empty();
    return available;
}

std::size_t CompletionQueue::poll(adapter::Completion& out) noexcept {
    if (const BiasedMutex::Shortcut lock(mutex_); lock && !entries_.empty() && --takes_left_ > 0)
        [[likely]] {
        return take(out);
    }
    return poll_transports(out);
}

[[gnu::noinline]] std::size_t CompletionQueue::poll_transports(adapter::Completion& out) noexcept {
    std::unique_lock lock(mutex_);
    if (takes_left_ <= 0) {
        takes_left_ = Progress::kPollsPerReview;
        progress_.poll_for_many();
    } else if (entries_.empty()) {
        progress_.poll();
    }
    if (!entries_.empty()) {
        courtesy_.start_over();
        return take(out);
    }
    const bool should_yield = courtesy_.is_due();
    lock.unlock();
    if (should_yield) courtesy_.yield();
    return 0;
}

std::size_t CompletionQueue::pending() noexcept {
    const std::lock_guard lock(mutex_);
    progress_.poll();
    return entries_.size();
}

void CompletionQueue::reserve_markers(std::size_t count) {
    entries_.reserve(reserved_ + count + entries_.size());
    marker_room_ = count;
}

void CompletionQueue::append_marker() noexcept {
    --marker_room_;
    entries_.push() = {{.operation = adapter::Operation::marker}, &markers_};
    if (armed_) notify();
}

void CompletionQueue::notify() noexcept {
    armed_ = false;
    if (observer_.on_completion()) arm();
}

}  // namespace dapple::soft
