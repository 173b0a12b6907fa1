#include "soft_adapter/shared_receive_queue.h"

namespace dapple::soft {

SharedReceiveQueue::SharedReceiveQueue(Engine& engine, adapter::QueueShape shape,
                                       adapter::SharedReceiveObserver& observer)
    : mutex_(engine.mutex()),
      observer_(observer),
      segments_(shape.segments),
      quota_{.limit = shape.depth},
      receives_(shape) {}

std::shared_ptr<CompletionQueue::Reservation> SharedReceiveQueue::reserve_in(
    adapter::CompletionQueue* queue) {
    std::erase_if(reservations_, [](const auto& entry) { return entry.second.expired(); });
    auto& known = reservations_[queue];
    auto reservation = known.lock();
    if (!reservation) {
        known = reservation = std::make_shared<CompletionQueue::Reservation>(queue, quota_);
    }
    return reservation;
}

bool SharedReceiveQueue::draw(ReceiveWaiter& waiter, WorkQueue<adapter::Receive>& into) noexcept {
    if (receives_.empty()) {
        if (!waiter.is_linked()) starved_.push_back(waiter);
        return false;
    }
    receives_.move_front_to(into);
    if (receives_.size() < low_watermark_) {
        low_watermark_ = 0;
        observer_.on_low_watermark();
    }
    return true;
}

DAT_RETURN SharedReceiveQueue::post(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(mutex_);
    if (quota_.is_full()) return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_SRQ);
    ++quota_.used;
    receives_.push(receive);
    while (!starved_.empty() && !receives_.empty()) {
        ReceiveWaiter& next = starved_.front();
        starved_.pop_front();
        next.on_receive_posted();
    }
    return DAT_SUCCESS;
}

void SharedReceiveQueue::resize(std::uint32_t depth) {
    WorkQueue<adapter::Receive> resized({depth, segments_});
    for (const auto& [queue, known] : reservations_) {
        if (const auto reservation = known.lock()) reservation->grow_to(depth);
    }
    while (!receives_.empty()) receives_.move_front_to(resized);
    receives_ = std::move(resized);
    quota_.limit = depth;
}

}  // namespace dapple::soft
