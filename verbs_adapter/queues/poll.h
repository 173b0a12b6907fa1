#pragma once

#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/receive_queue.h"
#include "verbs_adapter/queues/send_queue.h"
#include "verbs_adapter/queues/wr_context.h"

// The short path from ibv_poll_cq to a completion. It lies above the work queues, whose types it
// must know.
namespace dapple::verbs {

// A routine CQE becomes its completion where it lies in the batch. Those behind it stay there, as
// they would in the hardware CQ. Any other CQE is left for poll(), and goes through the backlog.
template <typename Take>
[[gnu::always_inline]] inline adapter::Polled CompletionQueue::try_poll(const Take& take) noexcept {
    using adapter::Polled;
    using Kind = WrContext::Kind;

    queues::DomainMember::Shortcut lock(domain());
    if (!lock || !allows_hand_over()) [[unlikely]] {
        return Polled::declined;
    }
    if (unread_ == batch_end_) {
        if (only_cq_ == nullptr) [[unlikely]] {
            return Polled::declined;
        }
        if (!read_batch(*only_cq_)) return Polled::empty;
    }

    const ibv_wc& cqe = *unread_;
    if (WrContext::is<Kind::receive>(cqe.wr_id)) {
        const WrContext& context = WrContext::of<Kind::receive>(cqe.wr_id);
        auto& queue = static_cast<ReceiveQueue&>(*context.handler);
        if (!queue.is_routine(cqe)) [[unlikely]] {
            return Polled::declined;
        }
        ++unread_;
        take(queue.hand_over(cqe));
        return Polled::taken;
    }
    if (!WrContext::is<Kind::plain_request>(cqe.wr_id)) [[unlikely]] {
        return Polled::declined;
    }
    const WrContext& context = WrContext::of<Kind::plain_request>(cqe.wr_id);
    auto& queue = static_cast<SendQueue&>(*context.handler);
    if (!queue.is_routine(cqe, context)) [[unlikely]] {
        return Polled::declined;
    }
    ++unread_;
    take(queue.hand_over());
    return Polled::taken;
}

}  // namespace dapple::verbs
