#include "soft_adapter/queue_pair.h"

#include "adapter/queues/lane_queue.h"
#include "soft_adapter/memory.h"

namespace dapple::soft {
namespace {

template <typename Queue>
queues::DomainMember* domain_of(Queue* queue) noexcept {
    return queue != nullptr ? &queue->domain() : nullptr;
}

}  // namespace

QueuePair::QueuePair(Engine& engine, const adapter::QueuePairConfig& config, PollGroup* group)
    : engine_(engine),
      keys_(engine.keys()),
      config_(config),
      origin_{static_cast<Domain*>(config.domain)->scope(), engine.new_scope()},
      shared_(static_cast<SharedReceiveQueue*>(config.shared_receives)),
      request_completions_(stand_in_for(config.request_completions)),
      receive_completions_(stand_in_for(config.receive_completions)),
      group_(group != nullptr
                 ? *group
                 : CompletionQueue::group_for(request_completions_, receive_completions_)),
      tie_({&group_.domain(), &request_completions_.domain(), &receive_completions_.domain(),
            domain_of(static_cast<CompletionQueue*>(config.connection_markers)),
            domain_of(shared_)}),
      request_feed_(request_completions_, group_),
      receive_feed_(receive_completions_, group_),
      requests_(queues::destination_for(request_completions_, config), config.requests),
      receives_(queues::destination_for(receive_completions_, config), shared_, config) {}

// A work queue that has no completion queue has no depth either, so any will do.
CompletionQueue& QueuePair::stand_in_for(adapter::CompletionQueue* wanted) {
    for (auto* queue : {wanted, config_.request_completions, config_.receive_completions}) {
        if (queue != nullptr) return static_cast<CompletionQueue&>(*queue);
    }
    if (!own_completions_) {
        own_completions_ = std::make_unique<CompletionQueue>(engine_.scheduler(), nullptr);
    }
    return *own_completions_;
}

void QueuePair::adopt_receives(adapter::QueuePair& other) {
    auto& donor = static_cast<QueuePair&>(other);
    const queues::DomainTie tie({&domain(), &donor.domain()});
    const queues::ReentrantLock lock(domain());
    for (; !donor.receives_.empty(); donor.receives_.withdraw_oldest()) {
        enqueue(donor.receives_.front());
    }
}

QueuePair::Load QueuePair::load() noexcept {
    const queues::ReentrantLock lock(domain());
    return {requests_.size(), receives_.size(), receives_.finished()};
}

void QueuePair::set_high_watermark(std::uint32_t level) noexcept {
    const queues::ReentrantLock lock(domain());
    receives_.set_high_watermark(level);
}

void QueuePair::flush() noexcept {
    unlink();
    requests_.flush();
    receives_.flush();
}

}  // namespace dapple::soft
