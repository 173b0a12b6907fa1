#include "verbs_adapter/queues/completion_queue.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "verbs_adapter/queues/wr_context.h"

namespace dapple::verbs {
namespace {

// A failure must close its connection while nobody polls, and not every device reports one except
// as a completion. So the hardware CQs notify even when the queue is not armed, though at most this
// often. A busy program's polling is then hardly disturbed, and an idle one is never woken.
constexpr std::chrono::milliseconds kPatrolInterval{20};

// For a domain that the service thread finds busy.
constexpr std::chrono::milliseconds kRetryInterval{1};
constexpr unsigned kMostTries = 4;

// The nominal size is only a hint, and hardware entries are pinned memory.
constexpr std::size_t kLargestHint = 1 << 16;

}  // namespace

CompletionQueue::CompletionQueue(Device& device, queues::DomainPool& domains, std::size_t entries,
                                 adapter::CompletionObserver* observer)
    : queues::CompletionQueue(domains, observer),
      device_(device),
      nominal_entries_(entries),
      patrol_(device.reactor(), [this] { patrol(); }),
      retry_(device.reactor(), [this] { look_in(); }) {}

CompletionQueue::~CompletionQueue() {
    for (const HardwareCq& hardware : hardware_) hardware.cq->cq_context = nullptr;
}

// Polling.

void CompletionQueue::finish_batch() noexcept {
    while (unread_ != batch_end_) give_to_handler(*unread_++);
}

void CompletionQueue::catch_up() noexcept {
    read_hardware();
    for (const auto& [queue, count] : followed_) queue->read_hardware();
}

void CompletionQueue::choose_only_cq() noexcept {
    only_cq_ = hardware_.size() == 1 && followed_.empty() ? hardware_.front().cq.get() : nullptr;
}

void CompletionQueue::read_hardware() noexcept {
    finish_batch();
    for (const HardwareCq& hardware : hardware_) {
        while (read_batch(*hardware.cq)) {
            finish_batch();
            if (batch_end_ != batch_.data() + kBatch) break;
        }
    }
}

std::size_t CompletionQueue::poll(adapter::PolledCompletion& out) noexcept {
    const std::lock_guard lock(domain());
    finish_batch();
    if (empty()) catch_up();
    return empty() ? 0 : take(out);
}

std::size_t CompletionQueue::pending() noexcept {
    const std::lock_guard lock(domain());
    catch_up();
    return size();
}

// Notification. A hardware CQ notifies only of what comes after it is armed, so catch_up() follows.

void CompletionQueue::arm_hardware() noexcept {
    for (HardwareCq& hardware : hardware_) {
        if (std::exchange(hardware.is_armed, true)) continue;
        ::ibv_req_notify_cq(hardware.cq.get(), hardware.notifies == Notifies::if_solicited ? 1 : 0);
    }
}

void CompletionQueue::prepare_for_sleeper() noexcept {
    may_be_armed_.store(true, std::memory_order_relaxed);
    arm_hardware();
}

void CompletionQueue::on_armed() noexcept {
    prepare_for_sleeper();
    for (const auto& [queue, count] : followed_) queue->prepare_for_sleeper();
}

bool CompletionQueue::is_awaited() const noexcept {
    return is_armed() ||
           std::ranges::any_of(followers_, [](const auto& each) { return each.first->is_armed(); });
}

void CompletionQueue::on_notification(const ibv_cq& cq) noexcept {
    const auto address = [](const HardwareCq& hardware) { return hardware.cq.get(); };
    std::ranges::find(hardware_, &cq, address)->has_notified = true;
    patrol_.start(kPatrolInterval);
    look_in();
}

void CompletionQueue::patrol() noexcept {
    is_patrol_due_ = true;
    look_in();
}

// As a guest, which leaves the lock biased to the program's polling thread. The service thread has
// other work, so it waits only for a sleeper's sake, or when a thread that polls without a pause
// has been in the way several times.
bool CompletionQueue::try_to_enter() noexcept {
    if (may_be_armed_.load(std::memory_order_relaxed) || failed_tries_ == kMostTries) {
        domain().lock_as_guest();
    } else if (!domain().try_lock_as_guest()) {
        ++failed_tries_;
        return false;
    }
    failed_tries_ = 0;
    return true;
}

void CompletionQueue::look_in() noexcept {
    if (!try_to_enter()) return retry_.start(kRetryInterval);
    const std::lock_guard lock(domain(), std::adopt_lock);
    retry_.cancel();

    bool has_solicited = false;
    for (HardwareCq& hardware : hardware_) {
        if (!std::exchange(hardware.has_notified, false)) continue;
        hardware.is_armed = false;
        has_solicited |= hardware.notifies == Notifies::if_solicited;
    }
    catch_up();
    if (has_solicited && is_armed()) notify();
    if (std::exchange(is_patrol_due_, false) || is_awaited()) {
        arm_hardware();
        catch_up();
    }
    may_be_armed_.store(is_awaited(), std::memory_order_relaxed);
}

// Sizing.

std::size_t CompletionQueue::hardware_size(std::size_t entries) const noexcept {
    const std::size_t hint = std::clamp<std::size_t>(nominal_entries_, 1, kLargestHint);
    return std::min<std::size_t>(std::max(entries, hint), device_.limits().max_cqe);
}

// Where a failure loses the queue, the next poll would crash, unless the queue is given back the
// size that has just been freed. So no poll may come in between.
void CompletionQueue::try_to_resize(ibv_cq& cq, std::size_t entries) noexcept {
    const queues::ReentrantLock lock(domain());
    const int before = cq.cqe;
    if (loaded::ibv_resize_cq(&cq, static_cast<int>(entries)) != 0 &&
        device_.driver().loses_cq_in_failed_resize) {
        loaded::ibv_resize_cq(&cq, before);
    }
}

// No completion depends on this, so a device that cannot resize is no failure.
void CompletionQueue::resize(std::size_t entries) {
    nominal_entries_ = entries;
    if (hardware_.empty()) return;
    const HardwareCq& first = hardware_.front();
    try_to_resize(*first.cq, hardware_size(first.committed));
}

// Sizes double, so that many queues cause few resizes, or few CQs where there are no resizes.
std::size_t CompletionQueue::hardware_cq_with_room(Notifies notifies, std::size_t entries) {
    std::size_t committed = 0;
    for (std::size_t index = 0; index < hardware_.size(); ++index) {
        const HardwareCq& hardware = hardware_[index];
        if (hardware.notifies != notifies) continue;
        const std::size_t needed = hardware.committed + entries;
        const auto fits = [&] { return needed <= static_cast<std::size_t>(hardware.cq->cqe); };
        if (const std::size_t larger = hardware_size(2 * needed); !fits() && larger >= needed) {
            try_to_resize(*hardware.cq, larger);
        }
        if (fits()) return index;
        committed += hardware.committed;
    }

    const auto size = static_cast<int>(hardware_size(2 * (committed + entries)));
    std::shared_ptr<ibv_cq> cq =
        owned(loaded::ibv_create_cq(device_.context(), size, static_cast<NotificationTarget*>(this),
                                    device_.channel(), 0),
              "ibv_create_cq", DAT_RESOURCE_TEVD);

    const queues::ReentrantLock lock(domain());
    hardware_.push_back({.cq = std::move(cq), .notifies = notifies});
    choose_only_cq();
    arm_hardware();
    catch_up();
    return hardware_.size() - 1;
}

CompletionQueue::HardwareRoom::~HardwareRoom() {
    if (entries_ != 0) queue_.hardware_[index_].committed -= entries_;
}

std::shared_ptr<ibv_cq> CompletionQueue::HardwareRoom::claim(std::size_t entries) {
    if (entries_ == 0) {
        entries = std::max<std::size_t>(entries, 1);
        index_ = queue_.hardware_cq_with_room(notifies_, entries);
        entries_ = entries;
        queue_.hardware_[index_].committed += entries;
    }
    return queue_.hardware_[index_].cq;
}

// Following.

CompletionQueue::Following::Following(CompletionQueue& follower, CompletionQueue& followed)
    : follower_(follower), followed_(followed), tie_({&follower.domain(), &followed.domain()}) {
    const queues::ReentrantLock lock(follower.domain());
    try {
        std::uint32_t& count = follower.followed_[&followed];
        ++followed.followers_[&follower];
        ++count;
    } catch (...) {
        forget_if_unused();
        throw;
    }
    follower.choose_only_cq();
    if (follower.is_armed()) followed.prepare_for_sleeper();
}

CompletionQueue::Following::~Following() {
    const queues::ReentrantLock lock(follower_.domain());
    --follower_.followed_.find(&followed_)->second;
    --followed_.followers_.find(&follower_)->second;
    forget_if_unused();
}

void CompletionQueue::Following::forget_if_unused() noexcept {
    const auto count = follower_.followed_.find(&followed_);
    if (count == follower_.followed_.end() || count->second != 0) return;
    follower_.followed_.erase(count);
    followed_.followers_.erase(&follower_);
    follower_.choose_only_cq();
}

}  // namespace dapple::verbs
