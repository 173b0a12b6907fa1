#include "adapter/queues/completion_queue.h"

#include <bit>
#include <cstring>

namespace dapple::queues {

void CompletionQueue::arm() noexcept {
    const ReentrantLock lock(domain_);
    if (armed_) return;
    on_armed();
    catch_up();
    armed_ = true;
}

// What waits now is counted on top, since no reservation covers markers and orphans.
void CompletionQueue::keep_room(std::size_t for_work, std::size_t for_markers) {
    const std::size_t wanted = for_work + for_markers + entries_.size();
    const std::size_t slots = entries_.storage().size();
    if (envelopes_ && wanted > slots) {
        auto larger = make_cache_aligned<adapter::Envelope>(std::bit_ceil(wanted));
        entries_.reserve(wanted);
        for (std::size_t at = entries_.front_position(); at != entries_.end_position(); ++at) {
            std::memcpy(&larger[entries_.slot_at(at)], &envelopes_[at % slots], sizeof larger[0]);
        }
        envelopes_ = std::move(larger);
    }
    entries_.reserve(wanted);
    room_for_work_ = for_work;
    room_for_markers_ = for_markers;
}

void CompletionQueue::reserve_markers(std::size_t count) {
    const ReentrantLock lock(domain_);
    keep_room(room_for_work_, count);
}

void CompletionQueue::append_marker() noexcept {
    const ReentrantLock lock(domain_);
    catch_up();
    --room_for_markers_;
    entries_.push() = {{.status = DAT_DTO_SUCCESS, .operation = adapter::Operation::marker},
                       &unclaimed_};
    if (armed_) notify();
}

CompletionQueue::Reservation::Reservation(CompletionQueue& queue, std::uint32_t depth)
    : queue_(queue), own_{{.limit = depth}}, credits_(own_.front()) {
    grow_to(depth);
}

CompletionQueue::Reservation::Reservation(CompletionQueue& queue, Credits& shared)
    : queue_(queue), credits_(shared) {
    grow_to(shared.limit);
}

CompletionQueue::Reservation::~Reservation() {
    const ReentrantLock lock(queue_.domain_);
    queue_.room_for_work_ -= depth_;
    std::list<Credits>& orphans = queue_.orphans_;
    // Completions are taken in order, so any that is settled behind the first will not wait long.
    while (!orphans.empty() && orphans.front().used == 0) orphans.pop_front();
    if (!own_.empty()) {
        if (credits_.used != 0) orphans.splice(orphans.end(), own_);
        return;
    }
    for (std::size_t index = 0; index < queue_.entries_.size(); ++index) {
        Credits*& credits = queue_.entries_[index].credits;
        if (credits != &credits_) continue;
        --credits->used;
        credits = &queue_.unclaimed_;
    }
}

void CompletionQueue::Reservation::grow_to(std::uint32_t depth) {
    if (depth <= depth_) return;
    const ReentrantLock lock(queue_.domain_);
    queue_.keep_room(queue_.room_for_work_ + (depth - depth_), queue_.room_for_markers_);
    depth_ = depth;
}

CompletionQueue::TaggedReservation::TaggedReservation(CompletionQueue& queue, std::uint32_t depth)
    : entries_(queue, depth) {
    const ReentrantLock lock(queue.domain_);
    if (!queue.envelopes_) {
        queue.envelopes_ = make_cache_aligned<adapter::Envelope>(queue.entries_.storage().size());
    }
}

}  // namespace dapple::queues
