#pragma once

#include <memory>
#include <optional>

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/shm/channel.h"
#include "soft_adapter/shm/handshake.h"
#include "soft_adapter/shm/requester.h"
#include "soft_adapter/shm/responder.h"

namespace dapple::soft::shm {

// A connected queue pair's link over shared memory: a channel and its two halves, from the
// handshake to the close.
class ReliableLink final : public Link, Protocol {
public:
    ReliableLink(Hub& hub, ConnectedQueuePair& queue_pair) noexcept
        : hub_(hub), queue_pair_(queue_pair) {}

    // One or the other starts it.
    void dial(std::uint16_t port, adapter::PrivateData data);
    void open(ChannelNumber number, Wiring wiring);

    bool try_now(const adapter::Request& request) noexcept override {
        return open_->requester.try_now(request);
    }
    void transmit() noexcept override;
    void on_receive_posted() noexcept override;
    void drain() noexcept override { advance(true); }
    bool awaits_silent_success() noexcept override {
        return open_->requester.awaits_silent_success();
    }
    void shut(bool broken) noexcept override;

private:
    struct Open {
        Open(ReliableLink& link, ChannelNumber number, Wiring wiring)
            : channel(link.hub_, std::move(number), std::move(wiring), link),
              requester(link.queue_pair_, channel),
              credit(link.queue_pair_, channel.own()),
              responder(link.queue_pair_, channel, requester, credit) {}

        Channel channel;
        Requester requester;
        ReceiveCredit credit;
        Responder responder;
    };

    bool poll() noexcept override;
    void on_socket(bool closed) noexcept override;
    bool has_frames_in_use() noexcept override { return !queue_pair_.requests().empty(); }
    bool advance(bool looks_for_frames) noexcept;
    void close_if_over() noexcept;

    Hub& hub_;
    ConnectedQueuePair& queue_pair_;
    std::unique_ptr<Dialer> dialer_;
    std::optional<Open> open_;
};

}  // namespace dapple::soft::shm
