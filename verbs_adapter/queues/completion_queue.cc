#include "verbs_adapter/queues/completion_queue.h"

#include <algorithm>
#include <array>
#include <chrono>

namespace dapple::verbs {
namespace {

constexpr int kBatch = 16;

// A failure must close its connection while nobody polls, and not every device reports one except
// as a completion. So the lanes notify even when the queue is not armed, though at most this often.
// A busy program's polling is then hardly disturbed, and an idle one is never woken.
constexpr std::chrono::milliseconds kPatrolInterval{20};

// The nominal size is only a hint, and hardware entries are pinned memory.
constexpr std::size_t kLargestHint = 1 << 16;

// rxe unmaps a queue before it maps the new one. If that fails, the next poll would crash, unless
// the queue is given back the size that has just been freed.
void try_to_resize(ibv_cq& queue, std::size_t entries) noexcept {
    const int before = queue.cqe;
    if (::ibv_resize_cq(&queue, static_cast<int>(entries)) != 0) ::ibv_resize_cq(&queue, before);
}

}  // namespace

CompletionQueue::CompletionQueue(Device& device, std::size_t entries,
                                 adapter::CompletionObserver* observer)
    : device_(device),
      observer_(observer),
      nominal_entries_(entries),
      announcement_(device.errands(), [this] { announce(); }),
      patrol_(device.reactor(), [this] { patrol(); }) {}

CompletionQueue::~CompletionQueue() {
    for (const Lane& lane : lanes_) lane.hardware->cq_context = nullptr;
}

// The data path.

[[gnu::always_inline]] inline void CompletionQueue::reap() noexcept {
    std::array<ibv_wc, kBatch> batch;
    for (const Lane& lane : lanes_) {
        int count = 0;
        do {
            count = ::ibv_poll_cq(lane.hardware.get(), kBatch, batch.data());
            for (int i = 0; i < count; ++i) Ticket::of(batch[i]).source->complete(batch[i]);
        } while (count == kBatch);
    }
}

[[gnu::always_inline]] inline std::size_t CompletionQueue::take(adapter::Completion& out) noexcept {
    const std::size_t at_hand = backlog_.size();
    const Entry& entry = backlog_.front();
    backlog_.pop();
    out = entry.completion;
    entry.vacancies->add();
    return at_hand;
}

std::size_t CompletionQueue::poll(adapter::Completion& out) noexcept {
    if (const BiasedMutex::Shortcut lock(mutex_); lock && !backlog_.empty()) return take(out);
    return poll_lanes(out);
}

[[gnu::noinline]] std::size_t CompletionQueue::poll_lanes(adapter::Completion& out) noexcept {
    const std::lock_guard lock(mutex_);
    if (backlog_.empty()) reap();
    return backlog_.empty() ? 0 : take(out);
}

std::size_t CompletionQueue::pending() noexcept {
    const std::lock_guard lock(mutex_);
    reap();
    return backlog_.size();
}

// Notification. A lane notifies only of what comes after the request, so a reap follows each.

void CompletionQueue::request_notifications() noexcept {
    for (Lane& lane : lanes_) {
        if (lane.will_notify) continue;
        ::ibv_req_notify_cq(lane.hardware.get(), lane.wakes == Wakes::if_solicited ? 1 : 0);
        lane.will_notify = true;
    }
}

void CompletionQueue::arm() noexcept {
    if (armed_) return;
    request_notifications();
    const std::lock_guard lock(mutex_);
    reap();
    loud_ = false;
    armed_ = true;
}

void CompletionQueue::on_notification(const ibv_cq& queue) noexcept {
    Lane& lane =
        *std::ranges::find(lanes_, &queue, [](const Lane& one) { return one.hardware.get(); });
    lane.will_notify = false;
    patrol_.start(kPatrolInterval);
    if (!armed_) {
        look_in();
        return;
    }
    {
        const std::lock_guard lock(mutex_);
        loud_ |= lane.wakes == Wakes::if_solicited;
        reap();
        if (!loud_) {
            request_notifications();
            reap();
        }
    }
    announce();
}

void CompletionQueue::announce() noexcept {
    if (!armed_) return;
    {
        const std::lock_guard lock(mutex_);
        if (!loud_) return;
        armed_ = false;
    }
    if (observer_->on_completion()) arm();
}

void CompletionQueue::patrol() noexcept {
    if (std::ranges::all_of(lanes_, &Lane::will_notify)) return;
    request_notifications();
    look_in();
    announce();
}

// Leaves the mutex biased to the program's polling thread.
void CompletionQueue::look_in() noexcept {
    const BiasedMutex::Visit visit(mutex_);
    reap();
}

void CompletionQueue::reserve_markers(std::size_t count) {
    const std::lock_guard lock(mutex_);
    reserve_backlog(count);
    marker_room_ = count;
}

void CompletionQueue::append_marker() noexcept {
    {
        const std::lock_guard lock(mutex_);
        --marker_room_;
        reap();
        backlog_.push() = {{.status = DAT_DTO_SUCCESS, .operation = adapter::Operation::marker},
                           &unclaimed_};
        loud_ = true;
    }
    announce();
}

// Sizing.

// What waits now is counted on top, since markers and the completions of queues that are gone have
// no room promised to them.
void CompletionQueue::reserve_backlog(std::size_t more) {
    backlog_.reserve(promised_ + marker_room_ + backlog_.size() + more);
}

std::size_t CompletionQueue::lane_size(std::size_t entries) const noexcept {
    const std::size_t hint = std::clamp<std::size_t>(nominal_entries_, 1, kLargestHint);
    return std::min<std::size_t>(std::max(entries, hint), device_.limits().max_cqe);
}

// No completion depends on this, so a device that cannot resize is no failure.
void CompletionQueue::resize(std::size_t entries) {
    const std::lock_guard lock(mutex_);
    nominal_entries_ = entries;
    if (lanes_.empty()) return;
    const Lane& lane = lanes_.front();
    try_to_resize(*lane.hardware, lane_size(lane.committed));
}

// Sizes double, so that many queues cause few resizes, or few lanes where there are no resizes.
std::size_t CompletionQueue::lane_with_room(Wakes wakes, std::size_t entries) {
    std::size_t committed = 0;
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
        const Lane& lane = lanes_[index];
        if (lane.wakes != wakes) continue;
        const std::size_t needed = lane.committed + entries;
        const auto fits = [&] { return needed <= static_cast<std::size_t>(lane.hardware->cqe); };
        if (const std::size_t larger = lane_size(2 * needed); !fits() && larger >= needed) {
            try_to_resize(*lane.hardware, larger);
        }
        if (fits()) return index;
        committed += lane.committed;
    }

    const auto size = static_cast<int>(lane_size(2 * (committed + entries)));
    lanes_.push_back({
        .hardware =
            owned(::ibv_create_cq(device_.context(), size, static_cast<NotificationTarget*>(this),
                                  device_.channel(), 0),
                  "ibv_create_cq", DAT_RESOURCE_TEVD),
        .wakes = wakes,
    });
    request_notifications();
    reap();
    return lanes_.size() - 1;
}

CompletionQueue::Attachment::Attachment(CompletionQueue& queue, std::size_t depth) : queue_(queue) {
    deepen(depth);
}

CompletionQueue::Attachment::~Attachment() {
    const std::lock_guard lock(mutex());
    queue_.promised_ -= depth_;
    if (lane_entries_ != 0) queue_.lanes_[lane_index_].committed -= lane_entries_;
    // Completions that are not yet taken still point at the counter.
    vacancies_->is_orphan = true;
    queue_.orphans_.splice(queue_.orphans_.end(), node_);
    // Only then, so that freeing many queues does not search a long backlog for each.
    if (queue_.orphans_.size() >= queue_.backlog_.size()) queue_.release_orphans();
}

void CompletionQueue::release_orphans() noexcept {
    for (std::size_t index = 0; index < backlog_.size(); ++index) {
        Vacancies*& vacancies = backlog_[index].vacancies;
        if (vacancies->is_orphan) vacancies = &unclaimed_;
    }
    orphans_.clear();
}

void CompletionQueue::Attachment::deepen(std::size_t depth) {
    if (depth <= depth_) return;
    const std::lock_guard lock(mutex());
    queue_.reserve_backlog(depth - depth_);
    queue_.promised_ += depth - depth_;
    depth_ = depth;
}

const std::shared_ptr<ibv_cq>& CompletionQueue::Attachment::lane(Wakes wakes, std::size_t entries) {
    if (lane_entries_ == 0) {
        entries = std::max<std::size_t>(entries, 1);
        const std::lock_guard lock(mutex());
        lane_index_ = queue_.lane_with_room(wakes, entries);
        lane_entries_ = entries;
        queue_.lanes_[lane_index_].committed += entries;
    }
    return queue_.lanes_[lane_index_].hardware;
}

}  // namespace dapple::verbs
