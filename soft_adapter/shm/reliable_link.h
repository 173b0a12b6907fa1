#pragma once

#include <memory>
#include <optional>

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/dialer.h"
#include "soft_adapter/shm/requester.h"
#include "soft_adapter/shm/responder.h"

namespace dapple::soft::shm {

// A connected queue pair's link over shared memory: a channel and its two halves, from the
// handshake to the close.
class alignas(kCacheLinePair) ReliableLink final : public Link, Protocol {
public:
    ReliableLink(Hub& hub, ConnectedQueuePair& queue_pair) noexcept
        : hub_(hub), queue_pair_(queue_pair) {}

    // One or the other starts it.
    void dial(std::uint16_t port, adapter::PrivateData data);
    void open(ChannelNumber number, Wiring wiring);

    void transmit() noexcept override;
    bool should_watch() noexcept override { return open_->requester.should_watch(); }
    bool watch_requests() noexcept override;
    void on_receive_posted() noexcept override;
    void drain() noexcept override { follow_up(open_->responder.drain()); }
    bool is_success_due() noexcept override { return open_->requester.is_success_due(); }
    adapter::Diagnosis diagnosis() const noexcept override;
    void shut(bool broken) noexcept override;
    bool try_to_let_go() noexcept override;

private:
    struct Open {
        Open(ReliableLink& link, ChannelNumber number, Wiring wiring)
            : channel(link.hub_, link.queue_pair_.group(), std::move(number), std::move(wiring),
                      link),
              requester(link.queue_pair_, channel),
              credit(link.queue_pair_, channel.own()),
              responder(link.queue_pair_, channel, requester, credit) {}

        Channel channel;
        Requester requester;
        ReceiveCredit credit;
        Responder responder;
    };

    bool poll() noexcept override;
    void on_hang_up() noexcept override;
    bool has_frames_in_use() noexcept override { return !queue_pair_.requests().empty(); }
    bool follow_up(bool progressed) noexcept;
    void close_if_over() noexcept;
    adapter::Cause cause_of_end() const noexcept;

    Hub& hub_;
    ConnectedQueuePair& queue_pair_;
    std::unique_ptr<Dialer> dialer_;
    std::optional<Open> open_;
    bool has_hung_up_ = false;
    Deadline let_go_by_;
};

}  // namespace dapple::soft::shm
