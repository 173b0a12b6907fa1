// The completing side of a SendQueue, and its close.
#include <algorithm>
#include <utility>

#include "verbs_adapter/queues/send_queue.h"

namespace dapple::verbs {

using adapter::Operation;

void SendQueue::complete(const ibv_wc& cqe) noexcept {
    auto& wqe = static_cast<Wqe&>(WrContext::of(cqe.wr_id));
    if (WrContext::is<WrContext::Kind::plain_request>(cqe.wr_id) && is_routine(cqe, wqe))
        [[likely]] {
        wqes_.finish_oldest();
    } else {
        retire_through(wqe, cqe.status);
        if (lane_ != nullptr) lane_->give_turn();
    }
}

// Retires all up to `wqe`, but stops at any request whose own CQE is still to come.
[[gnu::noinline]] void SendQueue::retire_through(Wqe& wqe, ibv_wc_status status) noexcept {
    wqe.stage = Stage::has_cqe;
    wqe.status = request_status(status);
    overtaken_ = std::min(std::max(overtaken_, wqes_.index_of(wqe) + 1), wqes_.size());

    for (; overtaken_ != 0 && wqes_.front().stage != Stage::signalled; --overtaken_) {
        const Wqe& oldest = wqes_.front();
        retire_oldest(oldest.stage == Stage::has_cqe
                          ? static_cast<DAT_DTO_COMPLETION_STATUS>(oldest.status)
                          : DAT_DTO_SUCCESS);
    }
    routine_.set(overtaken_ == 0 && !wqes_.has_failed() && !reports_progress_ && lane_ == nullptr);

    if (status == IBV_WC_WR_FLUSH_ERR) {
        health_.report_halt();
    } else if (status != IBV_WC_SUCCESS) {
        ran_out_of_retries_ |= status == IBV_WC_RETRY_EXC_ERR;
        health_.report_failure();
    } else if (std::exchange(reports_room_, false) || reports_progress_) {
        health_.report_progress();
    }
}

void SendQueue::retire_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept {
    const Operation operation = wqes_.front().operation;
    if (operation == Operation::marker) {
        --probes_;
        wqes_.skip_oldest(status);
        return;
    }
    if (operation == Operation::bind) binds_.pop_front();
    if (has_reply(operation) && reads_ != 0) {
        --reads_;
        if (fenced_reads_ != 0) --fenced_reads_;
        if (fenced_reads_ == 0) inline_bytes_ = device_inline_bytes_;
    }
    wqes_.finish_oldest(status);
}

std::uint32_t SendQueue::unfinished() noexcept {
    if (unsignalled_ != 0) probe();
    catch_up();
    return wqes_.size() - probes_;
}

void SendQueue::report_progress() noexcept {
    reports_progress_ = true;
    routine_.set(false);
}

void SendQueue::stop() noexcept {
    if (unsignalled_ != 0) probe();
    phase_ = Phase::stopped;
    fast_limit_ = 0;
}

void SendQueue::destroy_tied_windows() noexcept {
    for (const auto& tied : std::exchange(windows_tied_here_, {})) {
        if (const SharedWindow window = tied.lock()) window->reset();
    }
}

bool SendQueue::is_settled() const noexcept {
    for (std::uint32_t index = 0; index != wqes_.size() && !wqes_.has_failed(); ++index) {
        if (wqes_[index].stage == Stage::signalled) return false;
    }
    return true;
}

void SendQueue::flush() noexcept {
    catch_up();
    phase_ = Phase::flushed;
    held_.clear();
    // The device has flushed all that it had not done, so silence means success.
    while (!wqes_.empty()) {
        retire_oldest(wqes_.front().stage == Stage::unsignalled ? DAT_DTO_SUCCESS
                                                                : DAT_DTO_ERR_FLUSHED);
    }
}

}  // namespace dapple::verbs
