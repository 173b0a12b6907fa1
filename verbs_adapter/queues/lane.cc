#include "verbs_adapter/queues/lane.h"

namespace dapple::verbs {

Lane::Lane(Device& device, queues::DomainPool& domains, ConnectionManager& manager,
           const adapter::LaneConfig& config)
    : observer_(*config.observer),
      served_by_(static_cast<CompletionQueue&>(*config.served_by)),
      buffers_(config.takes_messages()
                   ? std::make_unique<adapter::LaneBuffers>(*config.domain, kBuffers, kBufferBytes)
                   : nullptr),
      unposted_(buffers_ ? kBuffers : 0),
      completions_(domains, served_by_, *this),
      queue_pair_(device, domains, manager, config_for(config)) {
    const queues::ReentrantLock lock(completions_.domain());
    replace_buffers();
}

adapter::QueuePairConfig Lane::config_for(const adapter::LaneConfig& config) noexcept {
    adapter::QueuePairConfig result = queues::queue_pair_config(config, completions_);
    if (buffers_) result.receives = {kBuffers, 1};
    return result;
}

void Lane::serve_also_by(adapter::CompletionQueue& queue) {
    if (&queue == &served_by_) return;
    other_servers_.emplace_back(static_cast<CompletionQueue&>(queue), served_by_);
}

// Receives end in order, so the buffers are used in turn.
void Lane::replace_buffers() noexcept {
    while (unposted_ != 0) {
        --unposted_;
        const std::uint32_t index = next_buffer_++ % kBuffers;
        const adapter::Segment buffer = buffers_->segment(index, kBufferBytes);
        post(adapter::Receive{.segments = {&buffer, 1}, .cookie = index, .length = kBufferBytes});
    }
}

void Lane::on_completion(const adapter::Completion& completion) noexcept {
    if (!buffers_ || completion.operation == adapter::Operation::send) {
        observer_.on_completion(completion);
    } else if (completion.status == DAT_DTO_SUCCESS) {
        on_message({buffers_->at(completion.cookie), completion.length});
        ++unposted_;
    }
}

// The buffers go first, since the observer may tell its peer that they are free.
void Lane::on_turn() noexcept {
    replace_buffers();
    observer_.on_turn();
}

}  // namespace dapple::verbs
