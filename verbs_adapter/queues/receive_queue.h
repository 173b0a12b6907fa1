#pragma once

#include <cstdint>
#include <memory>

#include "adapter/queues/lane_queue.h"
#include "adapter/queues/receive_queue.h"
#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/early_arrivals.h"
#include "verbs_adapter/queues/gather_list.h"
#include "verbs_adapter/queues/health.h"
#include "verbs_adapter/queues/translation.h"
#include "verbs_adapter/queues/wr_context.h"

namespace dapple::verbs {

// Takes the core's receive queue to the device and back.
//
// Until the connection stands, each receive's segments are kept as well, so that it can be posted
// to one hardware queue pair after another. For the same reason the device's flushes are only
// counted: the completions come from flush(). Receives beyond the hardware depth wait with their
// segments too, and follow as the device makes room.
class ReceiveQueue final : public CqeHandler, NonMovable {
public:
    // `shared` is the one in `config`, or null.
    ReceiveQueue(const Device& device, CompletionQueue& completions,
                 queues::SharedReceiveQueue* shared, const adapter::QueuePairConfig& config,
                 Health& health);

    // These three take the domain's lock.
    template <typename Accepted>
    bool try_post(const adapter::Receive& receive, const Accepted& accepted) noexcept;
    DAT_RETURN post(const adapter::Receive& receive) noexcept;
    void adopt(ReceiveQueue& other) noexcept;

    std::uint32_t hardware_depth() const noexcept { return hardware_depth_; }

    // The rest need the domain's lock.
    void enqueue(const adapter::Receive& receive) noexcept;  // which has a credit
    void complete(const ibv_wc& cqe) noexcept override;
    // Whether the CQE does no more than end the oldest receive, with data.
    bool is_routine(const ibv_wc& cqe) const noexcept {
        return routine_.admits(cqe) && brings_only_data(cqe);
    }
    // In place of complete(), for such a CQE.
    [[gnu::always_inline]] adapter::Completion hand_over(const ibv_wc& cqe) noexcept {
        return wqes_.hand_over_oldest({adapter::Operation::receive, cqe.byte_len});
    }
    // For a receive of the shared queue. False if the CQE is kept, to come again after open().
    bool admits(const ibv_wc& cqe) noexcept { return !early_.keeps(cqe); }
    void complete_drawn(const adapter::Receive& receive, const ibv_wc& cqe) noexcept;

    // Gives the device all that has been posted, and all that follows.
    void start(ibv_qp& hardware) noexcept;
    // Says that this hardware queue pair is the last.
    void commit() noexcept;
    // Lets completions through. None comes before this.
    void open() noexcept;
    // Gives the device what has been waiting for room in it.
    void submit_waiting() noexcept;

    std::uint32_t unfinished() const noexcept { return wqes_.size(); }
    std::uint64_t finished() const noexcept { return wqes_.finished(); }
    DAT_DTO_COMPLETION_STATUS first_failure() const noexcept { return wqes_.first_failure(); }
    void set_high_watermark(std::uint32_t level) noexcept;

    // Closing, as for SendQueue. Once the hardware queue pair is gone, start() may also follow.
    void stop() noexcept;
    bool is_settled() const noexcept;
    bool device_owes_nothing() const noexcept { return flushed_by_device_ == in_device(); }
    void flush() noexcept;

private:
    struct Wqe {
        std::uint64_t cookie;
        adapter::Segments segments;  // unless it took the fast path
        bool unsignalled;
    };

    std::uint32_t in_device() const noexcept { return wqes_.size() - waiting_; }

    void submit() noexcept;
    [[gnu::cold, gnu::noinline]] void on_refused() noexcept;
    [[gnu::cold, gnu::noinline]] void complete_failed(ibv_wc_status status) noexcept;

    queues::ReceiveQueue<Wqe> wqes_;
    CompletionQueue& completions_;
    // The fast path is for fewer credits in use than this. It is `hardware_depth_` from commit() to
    // stop(), while no receive is waiting and there is no watermark, and otherwise 0.
    std::uint32_t fast_limit_ = 0;
    Routine routine_{false};  // connected and open, with no receive waiting
    const adapter::Operation plain_operation_;
    ibv_qp* hardware_ = nullptr;  // null while nothing is to go to the device
    // Receives finish in order, so they all have the same.
    WrContext context_{this};
    // It has one segment again after each post.
    ibv_recv_wr work_{.wr_id = context_.id(WrContext::Kind::receive), .num_sge = 1};
    ibv_recv_wr* refused_ = nullptr;
    GatherList gather_list_;

    const std::uint32_t hardware_depth_;
    std::uint32_t waiting_ = 0;  // the newest receives, which the device does not have
    std::uint32_t flushed_by_device_ = 0;
    bool is_committed_ = false;
    bool is_flushed_ = false;
    bool reports_room_ = false;  // once, for receives that are waiting
    EarlyArrivals early_;
    Health& health_;
    queues::LaneQueue* const lane_;  // if it is a lane's, whose CQEs are never routine
};

// For a receive of one segment that is not empty.
template <typename Accepted>
bool ReceiveQueue::try_post(const adapter::Receive& receive, const Accepted& accepted) noexcept {
    queues::DomainMember::Shortcut lock(completions_.domain());
    if (!lock || wqes_.credits().used >= fast_limit_) [[unlikely]] {
        return false;
    }
    accepted();
    wqes_.post(receive);
    GatherList::point_at_one(work_, receive.segments.front());
    submit();
    return true;
}

// `work_` has its segments already.
inline void ReceiveQueue::submit() noexcept {
    if (::ibv_post_recv(hardware_, &work_, &refused_) != 0) [[unlikely]] {
        on_refused();
    }
}

}  // namespace dapple::verbs
