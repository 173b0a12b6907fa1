#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "soft_adapter/queue_pair.h"
#include "soft_adapter/transport.h"

namespace dapple::soft {

// A reliable connection's queues and its life, over whichever link reaches the peer.
class ConnectedQueuePair final : public QueuePair {
public:
    using QueuePair::QueuePair;
    ~ConnectedQueuePair() override;

    DAT_RETURN post(const adapter::Request& request) noexcept override;
    DAT_RETURN post(const adapter::Receive& receive) noexcept override;
    RemoteKey bind(const adapter::Bind& bind) override;
    void connect(const SocketAddress& peer, adapter::PrivateData data, Deadline deadline) override;
    void accept(adapter::ConnectionRequest& request, adapter::PrivateData data) override;
    void disconnect(bool graceful) noexcept override;
    void on_receive_posted() noexcept override;

    // For the link.
    void on_connected(std::uint16_t local_port, adapter::PrivateData data) noexcept;
    void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept;
    // A receive that is posted behind others may be counted there, in place of telling the link.
    void count_receives_at(std::atomic<std::uint32_t>& count) noexcept { receive_count_ = &count; }
    // The link is still told of one that is shorter than this.
    void count_receives_from(std::uint32_t length) noexcept { shortest_counted_ = length; }
    // Shuts the link, flushes, and tells the observer. Later calls do nothing.
    void close(DAT_EVENT_NUMBER event, adapter::PrivateData data = {}) noexcept;
    // Whether a graceful disconnect has nothing left to wait for. The link then closes.
    bool is_ready_to_close() noexcept { return state_ == State::closing && requests().empty(); }

private:
    enum class State : std::uint8_t { idle, connecting, open, closing, closed };

    bool await_admission() noexcept;
    void start(const adapter::Request& request, DAT_HANDLE owner) noexcept;
    DAT_RETURN post_and_tell(const adapter::Receive& receive) noexcept;
    void shut(bool broken) noexcept;

    State state_ = State::idle;
    std::unique_ptr<Link> link_;
    std::atomic<std::uint32_t>* receive_count_ = nullptr;
    std::uint32_t shortest_counted_ = 0;
    std::optional<std::uint64_t> stalled_at_;  // requests_finished(), when a wait for room failed

    // A peer on this host may listen on TCP alone, so an attempt can move on to another transport.
    struct Attempt {
        SocketAddress peer;
        std::vector<std::byte> data;
        Transport* transport;
        std::unique_ptr<Link> abandoned;  // it is still running when it is replaced
    };
    Attempt attempt_{};
};

}  // namespace dapple::soft
