#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "soft_adapter/queue_pair.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/dialer.h"

// Unreliable datagrams. An address handle stands for a channel to the peer's IA, and each frame
// names the queue pair that it is for. The channel lasts until both sides have dropped their
// handles.
namespace dapple::soft::shm {

class DatagramQueuePair;

// An IA's datagram channels and queue pairs. Any route reaches any queue pair, so they are all one
// poll group, whose lock guards this.
class DatagramRouter : NonMovable {
public:
    explicit DatagramRouter(Hub& hub);
    ~DatagramRouter();

    Hub& hub() const noexcept { return hub_; }
    PollGroup& group() const noexcept { return group_; }

    std::unique_ptr<adapter::AddressHandle> open_route(ChannelNumber number, Wiring wiring);
    static std::uint64_t route_of(const adapter::AddressHandle& handle) noexcept;

    // False if the route is full for now. A datagram is dropped if its route has closed, or has
    // been full for a second.
    bool send(std::uint64_t route, const adapter::Request& request) noexcept;

    std::unordered_map<Scope, DatagramQueuePair*> queue_pairs;

private:
    class Route;
    class Handle;

    void resume_senders() noexcept;

    Hub& hub_;
    PollGroup& group_;
    std::unordered_map<std::uint64_t, std::unique_ptr<Route>> routes_;
    std::uint64_t last_route_ = 0;
};

class DatagramQueuePair final : public QueuePair {
public:
    DatagramQueuePair(DatagramRouter& router, const adapter::QueuePairConfig& config);
    ~DatagramQueuePair() override;

    // For the router.
    void deliver(const Inbound& frame) noexcept;
    void transmit() noexcept;

    DAT_RETURN post(const adapter::Request& request) noexcept override;
    DAT_RETURN post(const adapter::Receive& receive) noexcept override;
    void await_credit() noexcept override {}
    RemoteKey bind(const adapter::Bind& bind) override;
    void connect(const adapter::Destination& destination, adapter::PrivateData data,
                 Deadline deadline) override;
    void accept(adapter::ConnectionRequest& request, adapter::PrivateData data) override;
    void disconnect(bool /*graceful*/) noexcept override {}
    void on_receive_posted() noexcept override {}  // what found no receive was dropped

private:
    struct Inquiry {
        std::optional<Dialer> dialer;
        std::optional<Timer> deadline;
    };

    adapter::DatagramPeer open_route(ChannelNumber number, Wiring wiring, bool accepted_here);

    DatagramRouter& router_;
    std::list<Inquiry> inquiries_;
};

}  // namespace dapple::soft::shm
