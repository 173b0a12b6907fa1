#include "adapter/queues/shared_receive_queue.h"

namespace dapple::queues {

std::shared_ptr<CompletionQueue::Reservation> SharedReceiveQueue::reserve_in(
    CompletionQueue& queue) {
    std::erase_if(reservations_, [](const auto& entry) { return entry.second.expired(); });
    auto& known = reservations_[&queue];
    auto reservation = known.lock();
    if (!reservation) {
        known = reservation = std::make_shared<CompletionQueue::Reservation>(queue, credits_);
    }
    return reservation;
}

SharedReceiveQueue::Load SharedReceiveQueue::load() noexcept {
    const ReentrantLock lock(domain_);
    catch_up();
    return {available_, credits_.used};
}

void SharedReceiveQueue::resize(std::uint32_t depth) {
    const ReentrantLock lock(domain_);
    if (depth < credits_.used) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    for (const auto& [queue, known] : reservations_) {
        if (const auto reservation = known.lock()) reservation->grow_to(depth);
    }
    resize_storage(depth);
    credits_.limit = depth;
}

void SharedReceiveQueue::set_low_watermark(std::uint32_t level) {
    const ReentrantLock lock(domain_);
    catch_up();  // earlier draws do not count
    low_watermark_ = level;
}

}  // namespace dapple::queues
