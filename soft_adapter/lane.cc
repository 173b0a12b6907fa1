#include "soft_adapter/lane.h"

namespace dapple::soft {

Lane::Lane(Engine& engine, const adapter::LaneConfig& config)
    : completions_(engine.scheduler().domains(), static_cast<CompletionQueue&>(*config.served_by),
                   *config.observer),
      queue_pair_(engine, queues::queue_pair_config(config, completions_)),
      turn_(queue_pair_.group(), [this] { completions_.give_turn(); }) {
    if (config.takes_messages()) queue_pair_.give_messages_to(*config.observer);
}

Lane::~Lane() {
    const queues::ReentrantLock lock(queue_pair_.domain());
    turn_.cancel();
}

void Lane::serve_also_by(adapter::CompletionQueue& queue) {
    other_servers_.emplace_back(static_cast<CompletionQueue&>(queue), queue_pair_.group());
}

}  // namespace dapple::soft
