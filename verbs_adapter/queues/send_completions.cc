// The completing side of a SendQueue, and its close.
#include <algorithm>
#include <utility>

#include "verbs_adapter/queues/send_queue.h"
#include "verbs_adapter/queues/translation.h"

namespace dapple::verbs {

using adapter::Operation;

[[gnu::always_inline]] inline void SendQueue::succeed(const Slot& slot, DAT_HANDLE owner) noexcept {
    if ((slot.flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0) {
        attachment_.vacancies().add();
        return;
    }
    attachment_.push((slot.flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0) = {
        owner, slot.cookie, slot.length, 0, DAT_DTO_SUCCESS, slot.operation};
}

void SendQueue::complete(const ibv_wc& done) noexcept {
    auto& slot = static_cast<Slot&>(Ticket::of(done));
    if (routine_ && done.status == IBV_WC_SUCCESS && &slot == &slot_at(finished_)) [[likely]] {
        ++finished_;
        succeed(slot, owner_);
    } else {
        complete_slowly(slot, done.status);
    }
}

// Retires all up to `slot`, but stops at any request that the device still owes a completion.
[[gnu::noinline]] void SendQueue::complete_slowly(Slot& slot, ibv_wc_status status) noexcept {
    slot.debt = Debt::paid;
    slot.status = request_status(status);
    const auto index = static_cast<std::uint32_t>(&slot - slots_.get());
    overtaken_ = std::max(overtaken_, ((index - finished_) & mask_) + 1);

    for (; overtaken_ != 0 && slot_at(finished_).debt != Debt::completion; --overtaken_) {
        const Slot& next = slot_at(finished_);
        retire_next(next.debt == Debt::paid ? static_cast<DAT_DTO_COMPLETION_STATUS>(next.status)
                                            : DAT_DTO_SUCCESS);
    }
    routine_ = overtaken_ == 0 && probes_ == 0 && binds_.empty() && !failed_ && !reports_progress_;

    if (status == IBV_WC_WR_FLUSH_ERR) {
        health_.report_halt();
    } else if (status != IBV_WC_SUCCESS) {
        health_.report_failure();
    } else if (std::exchange(reports_room_, false) || reports_progress_) {
        health_.report_progress();
    }
}

void SendQueue::retire_next(DAT_DTO_COMPLETION_STATUS status) noexcept {
    const Slot& slot = slot_at(finished_++);
    if (failed_) status = DAT_DTO_ERR_FLUSHED;
    failed_ = status != DAT_DTO_SUCCESS;

    DAT_HANDLE owner = owner_;
    if (slot.operation == Operation::marker) {
        --probes_;
        return;
    }
    if (slot.operation == Operation::bind) {
        owner = binds_.front().owner;
        binds_.pop_front();
    }
    if (failed_) {
        attachment_.push(false) = {owner, slot.cookie, 0, 0, status, slot.operation};
    } else {
        succeed(slot, owner);
    }
}

std::uint32_t SendQueue::unfinished() noexcept {
    const std::lock_guard lock(mutex_);
    if (unsignalled_ != 0) post_probe();
    attachment_.pending();
    const std::lock_guard completions_lock(attachment_.mutex());
    return posted_ - finished_ - probes_;
}

void SendQueue::report_progress() noexcept {
    const std::lock_guard lock(attachment_.mutex());
    reports_progress_ = true;
    routine_ = false;
}

void SendQueue::stop() noexcept {
    const std::lock_guard lock(mutex_);
    if (unsignalled_ != 0) post_probe();
    phase_ = Phase::stopped;
    fast_limit_ = 0;
}

void SendQueue::destroy_tied_windows() noexcept {
    for (const auto& tied : std::exchange(windows_tied_here_, {})) {
        if (const SharedWindow window = tied.lock()) window->reset();
    }
}

bool SendQueue::is_settled() noexcept {
    const std::lock_guard lock(mutex_);
    attachment_.pending();
    const std::lock_guard completions_lock(attachment_.mutex());
    for (std::uint32_t position = finished_; position != posted_ && !failed_; ++position) {
        if (slot_at(position).debt == Debt::completion) return false;
    }
    return true;
}

void SendQueue::flush() noexcept {
    const std::lock_guard lock(mutex_);
    phase_ = Phase::flushed;
    held_.clear();
    flush_recorded();
}

void SendQueue::flush_recorded() noexcept {
    attachment_.pending();
    const std::lock_guard lock(attachment_.mutex());
    // The device has flushed all that it had not done, so silence means success.
    while (finished_ != posted_) {
        retire_next(slot_at(finished_).debt == Debt::only_failure ? DAT_DTO_SUCCESS
                                                                  : DAT_DTO_ERR_FLUSHED);
    }
    attachment_.notify();
}

}  // namespace dapple::verbs
