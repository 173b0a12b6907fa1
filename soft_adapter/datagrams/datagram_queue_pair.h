#pragma once

#include <list>

#include "soft_adapter/datagrams/router.h"
#include "soft_adapter/queue_pair.h"

namespace dapple::soft {

class DatagramQueuePair final : public QueuePair, DatagramPort {
public:
    DatagramQueuePair(DatagramRouter& router, const adapter::QueuePairConfig& config);
    ~DatagramQueuePair() override;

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
    class Search;

    void deliver(const Datagram& datagram) noexcept override;
    void transmit() noexcept override;

    DatagramRouter& router_;
    std::list<Search> searches_;
};

}  // namespace dapple::soft
