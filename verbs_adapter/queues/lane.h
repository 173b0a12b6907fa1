#pragma once

#include <list>
#include <optional>

#include "adapter/lanes.h"
#include "adapter/queues/lane_queue.h"
#include "verbs_adapter/queues/connected_queue_pair.h"

namespace dapple::verbs {

// On a device, a lane that takes messages keeps buffers posted. They are pinned, so they are few.
class Lane final : public adapter::Lane, adapter::LaneObserver {
public:
    static constexpr std::uint32_t kBuffers = 32;
    static constexpr std::uint32_t kBufferBytes = 2048;

    Lane(Device& device, queues::DomainPool& domains, ConnectionManager& manager,
         const adapter::LaneConfig& config);

    adapter::QueuePair& queue_pair() noexcept override { return queue_pair_; }
    void serve_also_by(adapter::CompletionQueue& queue) override;

    void post(const adapter::Request& request) noexcept override { queue_pair_.start(request); }
    void post(const adapter::Receive& receive) noexcept override { queue_pair_.start(receive); }
    adapter::Sent try_send(const adapter::MessageHead& /*head*/,
                           std::span<const std::byte> /*rest*/) noexcept override {
        return adapter::Sent::declined;
    }
    // A turn follows each of its CQEs in any case.
    void ask_for_turn() noexcept override {}

private:
    adapter::QueuePairConfig config_for(const adapter::LaneConfig& config) noexcept;
    void replace_buffers() noexcept;

    void on_message(std::span<const std::byte> bytes) noexcept override {
        observer_.on_message(bytes);
    }
    void on_completion(const adapter::Completion& completion) noexcept override;
    void on_turn() noexcept override;

    adapter::LaneObserver& observer_;
    CompletionQueue& served_by_;
    std::unique_ptr<adapter::LaneBuffers> buffers_;  // null unless it takes messages
    std::uint32_t next_buffer_ = 0;
    std::uint32_t unposted_ = 0;
    queues::LaneQueue completions_;
    ConnectedQueuePair queue_pair_;
    std::list<CompletionQueue::Following> other_servers_;
};

}  // namespace dapple::verbs
