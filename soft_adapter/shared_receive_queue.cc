#include "soft_adapter/shared_receive_queue.h"

#include <mutex>

namespace dapple::soft {

void SharedReceiveQueue::store(Storage& storage, const adapter::Receive& receive) noexcept {
    adapter::Receive& wqe = storage.push();
    wqe.cookie = receive.cookie;
    wqe.unsignalled = receive.unsignalled;
    keep_buffer(storage, wqe, receive);
}

DAT_RETURN SharedReceiveQueue::post(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(domain());
    if (!admit()) return kFull;
    store(receives_, receive);
    while (!starved_.empty() && !receives_.empty()) {
        ReceiveWaiter& next = starved_.front();
        starved_.pop_front();
        next.on_receive_posted();
    }
    return DAT_SUCCESS;
}

bool SharedReceiveQueue::draw(ReceiveWaiter& waiter, ReceiveQueue& into) noexcept {
    if (receives_.empty()) {
        if (!waiter.is_linked()) starved_.push_back(waiter);
        return false;
    }
    keep_buffer(into, into.draw(receives_.front()), receives_.front());
    receives_.pop();
    count_draw();
    return true;
}

void SharedReceiveQueue::resize_storage(std::uint32_t depth) {
    Storage resized({depth, segments()});
    for (; !receives_.empty(); receives_.pop()) store(resized, receives_.front());
    receives_ = std::move(resized);
}

}  // namespace dapple::soft
