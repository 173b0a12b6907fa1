#include "soft_adapter/queue_pair.h"

#include "soft_adapter/memory.h"

namespace dapple::soft {

QueuePair::QueuePair(Engine& engine, const adapter::QueuePairConfig& config)
    : mutex_(engine.mutex()),
      engine_(engine),
      keys_(engine.keys()),
      config_(config),
      origin_{static_cast<Domain*>(config.domain)->scope(), engine.new_scope()},
      shared_(static_cast<SharedReceiveQueue*>(config.shared_receives)),
      request_quota_{.limit = config.requests.depth},
      receive_quota_{.limit = shared_ != nullptr ? 0 : config.receives.depth},
      requests_(config.requests),
      receives_(shared_ != nullptr ? adapter::QueueShape{1, shared_->segments()} : config.receives),
      request_room_(config.request_completions, request_quota_),
      receive_room_(shared_ != nullptr ? shared_->reserve_in(config.receive_completions)
                                       : std::make_shared<CompletionQueue::Reservation>(
                                             config.receive_completions, receive_quota_)) {}

void QueuePair::adopt_receives(adapter::QueuePair& other) {
    auto& donor = static_cast<QueuePair&>(other);
    for (; !donor.receives_.empty(); donor.receives_.pop()) {
        enqueue(donor.receives_.front());
        --donor.receive_quota_.used;
    }
}

QueuePair::Load QueuePair::load() noexcept {
    return {requests_.size(), receives_.size(), receives_finished_};
}

void QueuePair::fail_receive(DAT_DTO_COMPLETION_STATUS status) noexcept {
    using adapter::Operation;
    const adapter::Completion completion{
        .owner = config_.owner,
        .cookie = receives_.front().cookie,
        .status = status,
        .operation = config_.datagram ? Operation::receive_datagram : Operation::receive};
    receives_.pop();
    ++receives_finished_;
    receive_room_->push(completion, false);
}

// Suppressed requests may have finished with nobody looking.
[[gnu::noinline]] bool QueuePair::make_room_for_request() noexcept {
    engine_.progress().poll();
    return has_room_for_request();
}

void QueuePair::flush() noexcept {
    unlink();
    while (!requests_.empty()) finish_request(DAT_DTO_ERR_FLUSHED);
    while (!receives_.empty()) fail_receive(DAT_DTO_ERR_FLUSHED);
}

}  // namespace dapple::soft
