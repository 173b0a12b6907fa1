#include "verbs_adapter/queues/receive_queue.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "adapter/queues/send_queue.h"

namespace dapple::verbs {

ReceiveQueue::ReceiveQueue(const Device& device, CompletionQueue& completions,
                           queues::SharedReceiveQueue* shared,
                           const adapter::QueuePairConfig& config, Health& health)
    : wqes_(queues::destination_for(completions, config), shared, config),
      completions_(completions),
      plain_operation_(plain_receive(config)),
      gather_list_(config.receives.segments),
      hardware_depth_(
          shared != nullptr ? 0 : std::min(config.receives.depth, device.most_hardware_depth())),
      health_(health),
      lane_(queues::lane_queue_of(config)) {}

// Posting.

DAT_RETURN ReceiveQueue::post(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(completions_.domain());
    if (wqes_.credits().are_spent()) return queues::kQueueFull;
    enqueue(receive);
    return DAT_SUCCESS;
}

void ReceiveQueue::enqueue(const adapter::Receive& receive) noexcept {
    if (wqes_.is_watermarked()) completions_.catch_up();  // as in set_high_watermark()
    Wqe& wqe = wqes_.post(receive);
    wqe.segments = wqes_.keep(wqe, receive.segments);
    ++waiting_;
    submit_waiting();
    if (is_flushed_) flush();
    wqes_.check_watermark();
}

// If the device has too little room for them all, the next completion is reported to the Health.
void ReceiveQueue::submit_waiting() noexcept {
    while (hardware_ != nullptr && waiting_ != 0 && in_device() < hardware_depth_) {
        const Wqe& wqe = wqes_[in_device()];
        --waiting_;
        gather_list_.fill(work_, wqe.segments);
        submit();
        work_.num_sge = 1;
    }
    if (hardware_ == nullptr) return;
    reports_room_ = waiting_ != 0;
    routine_.set(waiting_ == 0 && !early_.is_keeping() && lane_ == nullptr &&
                 plain_operation_ == adapter::Operation::receive);
    fast_limit_ = is_committed_ && waiting_ == 0 && !wqes_.is_watermarked() ? hardware_depth_ : 0;
}

void ReceiveQueue::on_refused() noexcept {
    if (GatherList::pad(work_) && ::ibv_post_recv(hardware_, &work_, &refused_) == 0) return;

    // The receive stays accepted, to be flushed in its turn when the queue pair closes.
    ++waiting_;
    stop();
    health_.report_halt();
}

// The two may be in different domains, so this holds one lock at a time.
void ReceiveQueue::adopt(ReceiveQueue& other) noexcept {
    const auto withdraw_oldest = [&other]() -> std::optional<Wqe> {
        const queues::ReentrantLock lock(other.completions_.domain());
        other.stop();
        if (other.wqes_.empty()) return std::nullopt;
        const Wqe oldest = other.wqes_.front();
        other.wqes_.withdraw_oldest();
        other.waiting_ = other.wqes_.size();
        return oldest;
    };
    while (const std::optional<Wqe> wqe = withdraw_oldest()) {
        post({.segments = wqe->segments, .cookie = wqe->cookie, .unsignalled = wqe->unsignalled});
    }
}

// Receives that have finished unseen must not count.
void ReceiveQueue::set_high_watermark(std::uint32_t level) noexcept {
    if (level != adapter::kNoWatermark) completions_.catch_up();
    wqes_.set_high_watermark(level);
    submit_waiting();
}

// Completing.

void ReceiveQueue::complete(const ibv_wc& cqe) noexcept {
    if (early_.keeps(cqe)) [[unlikely]] {
        return;
    }
    if (cqe.status != IBV_WC_SUCCESS || wqes_.empty()) [[unlikely]] {
        complete_failed(cqe.status);
        return;
    }
    wqes_.finish_oldest(arrival_of(cqe, plain_operation_));
    if (reports_room_) [[unlikely]] {
        reports_room_ = false;
        health_.report_progress();
    }
    if (lane_ != nullptr) lane_->give_turn();
}

// A hardware queue pair may still have receives that were flushed here, or adopted.
void ReceiveQueue::complete_failed(ibv_wc_status status) noexcept {
    if (status == IBV_WC_WR_FLUSH_ERR || flushed_by_device_ != 0 || wqes_.empty()) {
        ++flushed_by_device_;
        health_.report_halt();
    } else {
        wqes_.fail_oldest(receive_status(status));
        health_.report_failure();
    }
}

// A device does not say what it has drawn from a shared queue until that has finished.
void ReceiveQueue::complete_drawn(const adapter::Receive& receive, const ibv_wc& cqe) noexcept {
    wqes_.draw(receive);
    if (cqe.status == IBV_WC_SUCCESS) [[likely]] {
        wqes_.finish_oldest(arrival_of(cqe, plain_operation_));
        return;
    }
    wqes_.fail_oldest(receive_status(cqe.status));
    if (cqe.status == IBV_WC_WR_FLUSH_ERR) {
        health_.report_halt();
    } else {
        health_.report_failure();
    }
}

// Starting and closing.

void ReceiveQueue::start(ibv_qp& hardware) noexcept {
    flushed_by_device_ = 0;
    waiting_ = wqes_.size();
    hardware_ = &hardware;
    submit_waiting();
}

void ReceiveQueue::commit() noexcept {
    is_committed_ = true;
    submit_waiting();
}

void ReceiveQueue::open() noexcept {
    early_.release();
    submit_waiting();
}

void ReceiveQueue::stop() noexcept {
    hardware_ = nullptr;
    fast_limit_ = 0;
    routine_.set(false);
}

// Not every device flushes a receive that was posted after it halted, so one flush has to do.
bool ReceiveQueue::is_settled() const noexcept {
    return device_owes_nothing() || flushed_by_device_ != 0;
}

void ReceiveQueue::flush() noexcept {
    completions_.catch_up();
    is_flushed_ = true;
    waiting_ = 0;
    wqes_.flush();
}

}  // namespace dapple::verbs
