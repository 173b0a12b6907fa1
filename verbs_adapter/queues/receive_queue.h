#pragma once

#include <cstdint>
#include <memory>

#include "adapter/queues.h"
#include "base/biased_mutex.h"
#include "verbs_adapter/queues/completion_queue.h"
#include "verbs_adapter/queues/early_arrivals.h"
#include "verbs_adapter/queues/gather_list.h"
#include "verbs_adapter/queues/health.h"

namespace dapple::verbs {

// A queue pair's own receives, from the post to the completion.
//
// Until the connection stands, each receive's segments are kept as well, so that it can be posted
// to one hardware queue pair after another. For the same reason the device's flushes are only
// counted: the completions come from flush(). A queue that is deeper than the device's window keeps
// the segments for good, and gives the device more receives as it makes room.
class ReceiveQueue final : Source, NonMovable {
public:
    ReceiveQueue(CompletionQueue& completions, const adapter::QueuePairConfig& config,
                 std::uint32_t widest_window, Health& health);

    DAT_RETURN post(const adapter::Receive& receive) noexcept;

    // The rest need the reactor's mutex.
    std::uint32_t hardware_depth() const noexcept { return window_; }
    const std::shared_ptr<ibv_cq>& lane() { return attachment_.lane(wakes_, window_); }
    void adopt(ReceiveQueue& other) noexcept;

    // Gives the device all that has been posted, and all that follows.
    void start(ibv_qp& hardware) noexcept;
    // Says that this hardware queue pair is the last.
    void commit() noexcept;
    // Lets completions through. None comes before this.
    void open() noexcept;
    // Gives the device what has been waiting for room in it.
    void refill() noexcept;

    struct Counts {
        std::uint32_t unfinished;
        std::uint64_t finished;
    };
    Counts counts() noexcept;

    // Closing, as for SendQueue. Once the hardware queue pair is gone, start() may also follow.
    void stop() noexcept;
    bool is_settled() noexcept;
    bool device_owes_nothing() noexcept;
    void flush() noexcept;

private:
    struct Slot : Ticket {
        std::uint64_t cookie;
        std::uint32_t segment_count;  // only while segments are kept
        bool quiet;
    };

    bool outgrows_device() const noexcept { return window_ < depth_; }
    Slot& slot_at(std::uint64_t position) const noexcept { return slots_[position & mask_]; }
    std::uint32_t occupied() const noexcept { return posted_ - attachment_.vacancies().total(); }
    std::span<adapter::Segment> kept_segments(const Slot& slot) const noexcept;

    // Posting, under `mutex_`.
    Slot& record(const adapter::Receive& receive) noexcept;
    void submit(Slot& slot, adapter::Segments segments) noexcept;
    DAT_RETURN post_slowly(const adapter::Receive& receive) noexcept;
    void submit_waiting() noexcept;
    std::uint32_t room_in_device() noexcept;
    void on_refused(const Slot& slot) noexcept;
    void withdraw(std::uint32_t first_not_posted) noexcept;
    void flush_recorded() noexcept;

    // Completing, under the completion queue's mutex.
    void complete(const ibv_wc& done) noexcept override;
    void complete_failed(ibv_wc_status status) noexcept;
    void fail_next(DAT_DTO_COMPLETION_STATUS status) noexcept;

    // Constant.
    const std::uint32_t depth_;
    const std::uint32_t window_;
    const std::uint32_t most_segments_;
    const std::uint32_t mask_;
    const std::unique_ptr<Slot[]> slots_;  // passed on through the device, as in SendQueue
    CompletionQueue::Attachment attachment_;
    DAT_HANDLE owner_;
    const adapter::Operation plain_operation_;
    const Wakes wakes_;
    Health& health_;

    // The posting side.
    BiasedMutex mutex_;
    std::uint32_t posted_ = 0;
    std::uint32_t fast_limit_ = 0;  // `window_` from commit() to stop(), while none is waiting
    std::uint32_t waiting_ = 0;     // the newest receives, for which the device has no room yet
    ibv_qp* hardware_ = nullptr;    // null while nothing is to go to the device
    ibv_recv_wr work_{};
    GatherList gather_list_;
    std::uint32_t given_ = 0;  // how many the device got, while `hardware_` is null
    bool committed_ = false;
    bool flushed_ = false;
    std::unique_ptr<adapter::Segment[]> segments_;  // `most_segments_` a slot

    // The completing side.
    EarlyArrivals early_;
    std::uint64_t finished_ = 0;
    std::uint32_t flushed_by_device_ = 0;
    bool reports_room_ = false;  // once, for receives that are waiting
};

}  // namespace dapple::verbs
