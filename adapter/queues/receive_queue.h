#pragma once

#include <cstdint>
#include <memory>

#include "adapter/queues/completion_queue.h"
#include "adapter/queues/shared_receive_queue.h"
#include "adapter/queues/work_queue.h"

namespace dapple::queues {

// How a message ends its receive.
struct Arrival {
    adapter::Operation operation;
    std::uint32_t length;
    std::uint32_t detail;
    bool solicited;
};

// The receives that a queue pair holds, from the post or the draw to the completion, under its
// domain's lock. With a shared queue that is one at most.
//
// A Wqe has the `cookie` and `unsignalled` of its receive, and whatever else its transport needs.
template <typename Wqe>
class ReceiveQueue : public WorkQueue<Wqe> {
public:
    // `shared` is the one in `config`, or null.
    ReceiveQueue(CompletionQueue& completions, SharedReceiveQueue* shared,
                 const adapter::QueuePairConfig& config)
        : WorkQueue<Wqe>(shared != nullptr ? adapter::QueueShape{1, shared->segments()}
                                           : config.receives),
          completions_(shared != nullptr ? shared->reserve_in(completions)
                                         : std::make_shared<CompletionQueue::Reservation>(
                                               completions, config.receives.depth)),
          credits_(completions_->credits()),
          owner_(config.owner),
          observer_(*config.observer),
          notifies_of_unsolicited_(!config.notifies_only_if_solicited),
          failed_operation_(config.datagram ? adapter::Operation::receive_datagram
                                            : adapter::Operation::receive) {}

    Credits& credits() const noexcept { return credits_; }
    // How many have ever finished.
    std::uint64_t finished() const noexcept { return finished_; }

    // Records a receive. The caller has seen that there is a credit for it, and calls
    // check_watermark() afterwards if there is_watermarked().
    [[gnu::always_inline]] Wqe& post(const adapter::Receive& receive) noexcept {
        ++credits_.used;
        return record(receive);
    }

    // The same for one that comes from the shared queue, and has its credit.
    template <typename Drawn>
    Wqe& draw(const Drawn& receive) noexcept {
        Wqe& wqe = record(receive);
        check_watermark();
        return wqe;
    }

    // Gives up the oldest, with no completion, for another queue to post.
    void withdraw_oldest() noexcept {
        --credits_.used;
        this->pop();
    }

    [[gnu::always_inline]] void finish_oldest(const Arrival& arrival) noexcept {
        const Wqe& wqe = this->front();
        const bool notifies = !wqe.unsignalled && (notifies_of_unsolicited_ || arrival.solicited);
        completions_->push(succeed(arrival), notifies);
    }

    // The same when the completion queue allows_hand_over(). The caller has taken the completion.
    [[gnu::always_inline]] adapter::Completion hand_over_oldest(const Arrival& arrival) noexcept {
        --credits_.used;
        return succeed(arrival);
    }

    [[gnu::cold, gnu::noinline]] void fail_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept {
        const std::uint64_t cookie = this->front().cookie;
        retire_oldest();
        if (first_failure_ == DAT_DTO_SUCCESS && status != DAT_DTO_ERR_FLUSHED) {
            first_failure_ = status;
        }
        completions_->push({owner_, cookie, 0, 0, status, failed_operation_}, true);
    }

    // Other than a flush. DAT_DTO_SUCCESS if there has been none.
    DAT_DTO_COMPLETION_STATUS first_failure() const noexcept { return first_failure_; }

    void flush() noexcept {
        while (!this->empty()) fail_oldest(DAT_DTO_ERR_FLUSHED);
    }

    // See adapter::QueuePair.
    void set_high_watermark(std::uint32_t level) noexcept {
        high_watermark_ = level;
        check_watermark();
    }
    bool is_watermarked() const noexcept { return high_watermark_ != adapter::kNoWatermark; }
    void check_watermark() noexcept {
        if (this->size() > high_watermark_) [[unlikely]] {
            high_watermark_ = observer_.on_high_watermark(this->size());
        }
    }

private:
    // Field by field, as they were stored a moment ago: a wider load would wait for those stores.
    template <typename Posted>
    [[gnu::always_inline]] Wqe& record(const Posted& receive) noexcept {
        Wqe& wqe = this->push();
        wqe.cookie = receive.cookie;
        wqe.unsignalled = receive.unsignalled;
        return wqe;
    }

    [[gnu::always_inline]] adapter::Completion succeed(const Arrival& arrival) noexcept {
        const std::uint64_t cookie = this->front().cookie;
        retire_oldest();
        return {owner_, cookie, arrival.length, arrival.detail, DAT_DTO_SUCCESS, arrival.operation};
    }

    void retire_oldest() noexcept {
        this->pop();
        ++finished_;
    }

    std::shared_ptr<CompletionQueue::Reservation> completions_;
    Credits& credits_;
    DAT_HANDLE owner_;
    adapter::QueuePairObserver& observer_;
    std::uint64_t finished_ = 0;
    std::uint32_t high_watermark_ = adapter::kNoWatermark;
    bool notifies_of_unsolicited_;
    adapter::Operation failed_operation_;
    DAT_DTO_COMPLETION_STATUS first_failure_ = DAT_DTO_SUCCESS;
};

}  // namespace dapple::queues
