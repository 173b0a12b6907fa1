#include "soft_adapter/shm/receive_credit.h"

#include <algorithm>

namespace dapple::soft::shm {
namespace {

std::uint32_t shortest_of(ReceiveQueue& receives) noexcept {
    std::uint32_t shortest = UINT32_MAX;
    for (std::uint32_t i = 0; i < receives.size(); ++i) {
        shortest = std::min(shortest, receives[i].length);
    }
    return shortest;
}

}  // namespace

// A shared queue's receives are promised to nobody.
ReceiveCredit::ReceiveCredit(ConnectedQueuePair& queue_pair, Side& own) noexcept
    : queue_pair_(queue_pair), own_(own) {
    if (queue_pair.config().shared_receives != nullptr) return;
    set_shortest(shortest_of(queue_pair.receives()));
    publish_count();
    queue_pair.count_receives_at(own.receives_posted);
    // Relaxed: until the peer sees it, its sends merely wait to be acknowledged.
    own.gives_credit.store(1, std::memory_order_relaxed);
}

void ReceiveCredit::on_receive_posted() noexcept {
    if (queue_pair_.config().shared_receives != nullptr) return;
    ReceiveQueue& receives = queue_pair_.receives();
    const std::uint32_t length = receives[receives.size() - 1].length;
    if (length < shortest_) set_shortest(length);
    publish_count();
}

// Each receive is looked at in one review at most, however deep the queue.
void ReceiveCredit::review() noexcept {
    ReceiveQueue& receives = queue_pair_.receives();
    const std::uint32_t posted = queue_pair_.receives_posted();
    if (posted - reviewed_ < receives.size()) return;
    reviewed_ = posted;
    set_shortest(shortest_of(receives));
}

// Relaxed: the count that follows publishes a fall, and a rise that is seen late only delays.
void ReceiveCredit::set_shortest(std::uint32_t length) noexcept {
    shortest_ = length;
    queue_pair_.count_receives_from(length);
    own_.shortest_receive.store(length, std::memory_order_relaxed);
}

// Release pairs with the acquire in Requester::has_credit(), for the length.
void ReceiveCredit::publish_count() noexcept {
    own_.receives_posted.store(queue_pair_.receives_posted(), std::memory_order_release);
}

}  // namespace dapple::soft::shm
