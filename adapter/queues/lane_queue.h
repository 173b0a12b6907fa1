#pragma once

#include "adapter/lanes.h"
#include "adapter/queues/completion_queue.h"

namespace dapple::queues {

// Where a lane's work queues report. It is always armed, and gives each completion to the observer
// as it comes. So a work queue has no code for lanes, and the program's own pay nothing for them.
class LaneQueue final : public CompletionQueue, adapter::CompletionObserver {
public:
    // It joins the domain of `neighbour`.
    LaneQueue(DomainPool& domains, CompletionQueue& neighbour, adapter::LaneObserver& observer)
        : CompletionQueue(domains, this),
          tie_({&neighbour.domain(), &domain()}),
          observer_(observer) {
        arm();
    }

    void give_turn() const noexcept { observer_.on_turn(); }

private:
    bool on_completion() noexcept override {
        const adapter::Completion completion = oldest();
        drop_oldest();
        observer_.on_completion(completion);
        return true;
    }

    // Nothing ever waits here.
    std::size_t poll(adapter::PolledCompletion& /*out*/) noexcept override { return 0; }
    std::size_t pending() noexcept override { return 0; }
    void resize(std::size_t /*entries*/) override {}

    DomainTie tie_;
    adapter::LaneObserver& observer_;
};

// Null unless the queue pair is a lane's.
inline LaneQueue* lane_queue_of(const adapter::QueuePairConfig& config) noexcept {
    return static_cast<LaneQueue*>(config.lane_completions);
}

// Where a work queue reports, if `polled` is the queue that does its work.
inline CompletionQueue& destination_for(CompletionQueue& polled,
                                        const adapter::QueuePairConfig& config) noexcept {
    return config.lane_completions != nullptr ? *lane_queue_of(config) : polled;
}

inline adapter::QueuePairConfig queue_pair_config(const adapter::LaneConfig& lane,
                                                  LaneQueue& completions) noexcept {
    return {.domain = lane.domain,
            .request_completions = lane.served_by,
            .receive_completions = lane.served_by,
            .lane_completions = &completions,
            .requests = lane.requests,
            .receives = lane.receives,
            .reads_in = 1,
            .reads_out = 1,
            .observer = lane.connection_observer};
}

}  // namespace dapple::queues
