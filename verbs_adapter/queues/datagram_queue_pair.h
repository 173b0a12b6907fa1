#pragma once

#include <memory>
#include <unordered_map>

#include "verbs_adapter/queues/queue_pair.h"

namespace dapple::verbs {

class DatagramQueuePair final : public QueuePair, DatagramTerminal, LateSender {
public:
    DatagramQueuePair(Device& device, queues::DomainPool& domains, ConnectionManager& manager,
                      const adapter::QueuePairConfig& config);
    ~DatagramQueuePair() override;

    void connect(const adapter::Destination& peer, adapter::PrivateData data,
                 Deadline deadline) override;
    void accept(adapter::ConnectionRequest& request, adapter::PrivateData data) override;
    void disconnect(bool graceful) noexcept override;

private:
    struct Exchange {
        std::unique_ptr<Connection> connection;
        adapter::Destination peer;
    };

    std::uint32_t queue_number() const noexcept override { return number_; }
    void on_found(Connection& exchange, const DatagramRoute& route,
                  adapter::PrivateData data) noexcept override;
    void on_refused(Connection& exchange, DAT_EVENT_NUMBER event,
                    adapter::PrivateData data) noexcept override;

    void finish_sends() noexcept override;
    void review() noexcept override;
    void keep(std::unique_ptr<Connection> exchange, const adapter::Destination& peer);
    void shut_down() noexcept;

    ConnectionManager& manager_;
    std::uint32_t number_ = 0;
    bool is_shut_down_ = false;
    std::unordered_map<const Connection*, Exchange> exchanges_;
};

}  // namespace dapple::verbs
