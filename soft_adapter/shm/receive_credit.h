#pragma once

#include <cstdint>

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/shm/channel/layout.h"

namespace dapple::soft::shm {

// Tells the peer of our receives: how many have been posted, and a length that each of those still
// waiting has at least. With both, it can tell that a send will be received without hearing so.
//
// The peer reads the length at each send, so it is stored seldom. It falls when a shorter receive
// is posted, and rises only after it has made a send wait for its acknowledgement.
class ReceiveCredit {
public:
    ReceiveCredit(ConnectedQueuePair& queue_pair, Side& own) noexcept;

    void on_receive_posted() noexcept;

    void on_acknowledged_send(std::uint32_t length) noexcept {
        if (length > shortest_) review();
    }

private:
    void review() noexcept;
    void set_shortest(std::uint32_t length) noexcept;
    void publish_count() noexcept;

    ConnectedQueuePair& queue_pair_;
    Side& own_;
    std::uint32_t shortest_ = UINT32_MAX;
    std::uint32_t reviewed_ = 0;  // the count of receives at the last review
};

}  // namespace dapple::soft::shm
