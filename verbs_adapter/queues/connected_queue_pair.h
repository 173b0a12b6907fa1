#pragma once

#include <memory>

#include "verbs_adapter/queues/queue_pair.h"

namespace dapple::verbs {

// A reliable connection, from the first attempt to the close. It has a hardware queue pair only
// while it connects or is connected.
class ConnectedQueuePair final : public QueuePair, Terminal {
public:
    ConnectedQueuePair(Device& device, queues::DomainPool& domains, ConnectionManager& manager,
                       const adapter::QueuePairConfig& config);
    ~ConnectedQueuePair() override;

    void connect(const adapter::Destination& peer, adapter::PrivateData data,
                 Deadline deadline) override;
    void accept(adapter::ConnectionRequest& request, adapter::PrivateData data) override;
    void disconnect(bool graceful) noexcept override;

private:
    enum class State : std::uint8_t { idle, connecting, accepting, connected, draining, closed };

    std::shared_ptr<ibv_qp> renew_hardware() override;
    void start_receiving() noexcept override;
    void probe() noexcept override;
    void on_established(std::uint16_t local_port, adapter::PrivateData data) noexcept override;
    void on_ended(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override;
    void on_peer_left() noexcept override;

    void review() noexcept override;
    void release_requests() noexcept;
    bool has_broken() noexcept;
    adapter::Cause cause_of_break() noexcept;
    void shut_down() noexcept;
    void close(DAT_EVENT_NUMBER event, adapter::PrivateData data = {}) noexcept;

    ConnectionManager& manager_;
    State state_ = State::idle;
    bool awaits_first_frame_ = false;
    bool awaits_reason_ = false;
    std::unique_ptr<Connection> connection_;
    std::optional<Device::OpenConnection> open_;
    Timer first_frame_timer_;
    Timer reason_timer_;
    Timer last_answer_timer_;
};

}  // namespace dapple::verbs
