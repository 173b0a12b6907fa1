#include "verbs_adapter/queues/receive_queue.h"

#include <algorithm>
#include <bit>

#include "verbs_adapter/queues/translation.h"

namespace dapple::verbs {

ReceiveQueue::ReceiveQueue(CompletionQueue& completions, const adapter::QueuePairConfig& config,
                           std::uint32_t widest_window, Health& health)
    : depth_(config.shared_receives != nullptr ? 0 : config.receives.depth),
      window_(std::min(depth_, widest_window)),
      most_segments_(config.receives.segments),
      mask_(std::bit_ceil(depth_) - 1),
      slots_(std::make_unique_for_overwrite<Slot[]>(mask_ + 1)),
      attachment_(completions, depth_),
      owner_(config.owner),
      plain_operation_(plain_receive(config)),
      wakes_(wakes_for_receives(config)),
      health_(health),
      gather_list_(most_segments_),
      segments_(std::make_unique_for_overwrite<adapter::Segment[]>(std::size_t{mask_ + 1} *
                                                                   most_segments_)) {}

// Posting.

[[gnu::always_inline]] inline ReceiveQueue::Slot& ReceiveQueue::record(
    const adapter::Receive& receive) noexcept {
    Slot& slot = slot_at(posted_++);
    slot.source = this;
    slot.cookie = receive.cookie;
    slot.quiet = receive.unsignalled || wakes_ == Wakes::if_solicited;
    return slot;
}

[[gnu::always_inline]] inline void ReceiveQueue::submit(Slot& slot,
                                                        adapter::Segments segments) noexcept {
    work_.wr_id = slot.id();
    gather_list_.fill(work_, segments);
    ibv_recv_wr* refused;
    if (::ibv_post_recv(hardware_, &work_, &refused) != 0) [[unlikely]] {
        on_refused(slot);
    }
}

[[gnu::cold, gnu::noinline]] void ReceiveQueue::on_refused(const Slot& slot) noexcept {
    ibv_recv_wr* refused = nullptr;
    if (GatherList::pad(work_) && ::ibv_post_recv(hardware_, &work_, &refused) == 0) return;

    // The receive stays accepted, to be flushed in its turn when the queue pair closes.
    const auto index = static_cast<std::uint32_t>(&slot - slots_.get());
    const std::uint32_t last = posted_ - 1;
    withdraw(last - ((last - index) & mask_));
    health_.report_halt();
}

DAT_RETURN ReceiveQueue::post(const adapter::Receive& receive) noexcept {
    if (const BiasedMutex::Shortcut lock(mutex_);
        lock && occupied() < fast_limit_ && GatherList::takes_as_is(receive.segments)) [[likely]] {
        submit(record(receive), receive.segments);
        return DAT_SUCCESS;
    }
    return post_slowly(receive);
}

[[gnu::noinline]] DAT_RETURN ReceiveQueue::post_slowly(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(mutex_);
    if (occupied() >= depth_) return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
    Slot& slot = record(receive);
    if (segments_ && occupied() > fast_limit_) {
        slot.segment_count = receive.segments.size();
        std::ranges::copy(receive.segments, kept_segments(slot).begin());
        ++waiting_;
        submit_waiting();
    } else if (hardware_ != nullptr) {
        submit(slot, receive.segments);
    }
    if (flushed_) flush_recorded();
    return DAT_SUCCESS;
}

void ReceiveQueue::submit_waiting() noexcept {
    if (hardware_ == nullptr) return;
    for (std::uint32_t room = room_in_device(); room != 0 && waiting_ != 0; --room) {
        Slot& slot = slot_at(posted_ - waiting_--);
        submit(slot, kept_segments(slot));
        if (hardware_ == nullptr) return;
    }
    fast_limit_ = committed_ && waiting_ == 0 ? window_ : 0;
}

// If that is too little for the waiting receives, the next completion is reported to the Health.
std::uint32_t ReceiveQueue::room_in_device() noexcept {
    const std::lock_guard lock(attachment_.mutex());
    const std::uint32_t room =
        window_ - (posted_ - waiting_ - static_cast<std::uint32_t>(finished_));
    reports_room_ = room < waiting_;
    return room;
}

void ReceiveQueue::refill() noexcept {
    if (!outgrows_device()) return;
    const std::lock_guard lock(mutex_);
    submit_waiting();
}

std::span<adapter::Segment> ReceiveQueue::kept_segments(const Slot& slot) const noexcept {
    return {segments_.get() + (&slot - slots_.get()) * most_segments_, slot.segment_count};
}

void ReceiveQueue::adopt(ReceiveQueue& other) noexcept {
    const std::lock_guard lock(other.mutex_);
    for (std::uint32_t position = 0; position != other.posted_; ++position) {
        const Slot& slot = other.slot_at(position);
        post({.segments = other.kept_segments(slot), .cookie = slot.cookie, .unsignalled = slot.quiet});
    }
    other.posted_ = 0;
}

// Completing. Receives finish in order, so the next slot is the one meant.

void ReceiveQueue::complete(const ibv_wc& done) noexcept {
    if (early_.keeps(done)) [[unlikely]] {
        return;
    }
    if (done.status != IBV_WC_SUCCESS) [[unlikely]] {
        complete_failed(done.status);
        return;
    }
    ++finished_;
    const auto& slot = static_cast<const Slot&>(Ticket::of(done));
    adapter::Completion& out = attachment_.push(slot.quiet);
    out.owner = owner_;
    out.cookie = slot.cookie;
    describe_arrival(done, plain_operation_, out);
    if (reports_room_) [[unlikely]] {
        reports_room_ = false;
        health_.report_progress();
    }
}

[[gnu::cold, gnu::noinline]] void ReceiveQueue::complete_failed(ibv_wc_status status) noexcept {
    if (status == IBV_WC_WR_FLUSH_ERR || flushed_by_device_ != 0) {
        ++flushed_by_device_;
        health_.report_halt();
    } else {
        fail_next(receive_status(status));
        health_.report_failure();
    }
}

void ReceiveQueue::fail_next(DAT_DTO_COMPLETION_STATUS status) noexcept {
    attachment_.push(false) = {owner_, slot_at(finished_++).cookie, 0, 0, status, plain_operation_};
}

// Starting and closing.

void ReceiveQueue::start(ibv_qp& hardware) noexcept {
    const std::lock_guard lock(mutex_);
    {
        const std::lock_guard completions_lock(attachment_.mutex());
        flushed_by_device_ = 0;
        waiting_ = posted_ - finished_;
    }
    hardware_ = &hardware;
    submit_waiting();
}

void ReceiveQueue::commit() noexcept {
    const std::lock_guard lock(mutex_);
    committed_ = true;
    if (!outgrows_device()) segments_.reset();
    submit_waiting();
}

void ReceiveQueue::open() noexcept {
    const std::lock_guard lock(attachment_.mutex());
    early_.release();
    attachment_.notify();
}

ReceiveQueue::Counts ReceiveQueue::counts() noexcept {
    const std::lock_guard lock(mutex_);
    attachment_.pending();
    const std::lock_guard completions_lock(attachment_.mutex());
    return {posted_ - static_cast<std::uint32_t>(finished_), finished_};
}

void ReceiveQueue::withdraw(std::uint32_t first_not_posted) noexcept {
    hardware_ = nullptr;
    fast_limit_ = 0;
    given_ = first_not_posted;
}

void ReceiveQueue::stop() noexcept {
    const std::lock_guard lock(mutex_);
    if (hardware_ != nullptr) withdraw(posted_ - waiting_);
}

// Not every device flushes a receive that was posted after it halted, so one flush has to do.
bool ReceiveQueue::is_settled() noexcept {
    if (device_owes_nothing()) return true;
    const std::lock_guard lock(attachment_.mutex());
    return flushed_by_device_ != 0;
}

bool ReceiveQueue::device_owes_nothing() noexcept {
    attachment_.pending();
    const std::lock_guard lock(attachment_.mutex());
    return static_cast<std::uint32_t>(finished_) + flushed_by_device_ == given_;
}

void ReceiveQueue::flush() noexcept {
    const std::lock_guard lock(mutex_);
    flushed_ = true;
    segments_.reset();
    flush_recorded();
}

void ReceiveQueue::flush_recorded() noexcept {
    attachment_.pending();
    const std::lock_guard lock(attachment_.mutex());
    while (static_cast<std::uint32_t>(finished_) != posted_) fail_next(DAT_DTO_ERR_FLUSHED);
    attachment_.notify();
}

}  // namespace dapple::verbs
