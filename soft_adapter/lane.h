#pragma once

#include <list>

#include "adapter/lanes.h"
#include "adapter/queues/lane_queue.h"
#include "soft_adapter/connected_queue_pair.h"

namespace dapple::soft {

// In software, a lane's messages need no receives. Each is read where its link has it.
class Lane final : public adapter::Lane {
public:
    Lane(Engine& engine, const adapter::LaneConfig& config);
    ~Lane() override;

    adapter::QueuePair& queue_pair() noexcept override { return queue_pair_; }
    void serve_also_by(adapter::CompletionQueue& queue) override;

    void post(const adapter::Request& request) noexcept override {
        queue_pair_.start(request, DAT_HANDLE_NULL);
    }
    void post(const adapter::Receive& receive) noexcept override { queue_pair_.start(receive); }
    adapter::Sent try_send(const adapter::MessageHead& head,
                           std::span<const std::byte> rest) noexcept override {
        return idle_link() != nullptr ? idle_link()->try_send(head, rest) : adapter::Sent::declined;
    }
    DirectLink* idle_link() noexcept { return queue_pair_.idle_link(); }
    void ask_for_turn() noexcept override { turn_.raise(); }

private:
    struct Server {
        Server(CompletionQueue& queue, PollGroup& group)
            : tie({&group.domain(), &queue.domain()}), feed(queue, group) {}

        queues::DomainTie tie;
        CompletionQueue::Feed feed;
    };

    queues::LaneQueue completions_;
    ConnectedQueuePair queue_pair_;
    std::list<Server> other_servers_;
    PollGroup::Task turn_;
};

}  // namespace dapple::soft
