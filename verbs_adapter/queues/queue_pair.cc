#include "verbs_adapter/queues/queue_pair.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "base/backoff.h"

namespace dapple::verbs {
namespace {

// A flush takes microseconds. This bounds the wait on a device that has died, or omits the event.
constexpr std::chrono::milliseconds kLongestFlush{500};

SharedQueue* shared_queue_of(const adapter::QueuePairConfig& config) noexcept {
    return static_cast<SharedQueue*>(config.shared_receives);
}

template <typename Queue>
queues::DomainMember* domain_of(Queue* queue) noexcept {
    return queue != nullptr ? &queue->domain() : nullptr;
}

}  // namespace

QueuePair::QueuePair(Device& device, queues::DomainPool& domains,
                     const adapter::QueuePairConfig& config)
    : device_(device),
      config_(config),
      own_completions_(config.request_completions == nullptr &&
                               config.receive_completions == nullptr
                           ? std::make_unique<CompletionQueue>(device, domains, 0, nullptr)
                           : nullptr),
      request_completions_(
          completions_or_other(config.request_completions, config.receive_completions)),
      receive_completions_(
          completions_or_other(config.receive_completions, config.request_completions)),
      tie_({&request_completions_.domain(), &receive_completions_.domain(),
            domain_of(static_cast<CompletionQueue*>(config.connection_markers)),
            domain_of(shared_queue_of(config))}),
      health_(device.reactor(), [this] { on_report(); }),
      requests_(device, request_completions_, config, health_),
      receives_(device, receive_completions_, shared_queue_of(config), config, health_),
      receive_room_(receive_completions_,
                    config.notifies_only_if_solicited ? Notifies::if_solicited : Notifies::always) {
    if (SharedQueue* shared = shared_queue_of(config)) {
        shared_.emplace(*shared, receives_, receive_completions_, receive_room_.notifies());
    }
}

CompletionQueue& QueuePair::completions_or_other(adapter::CompletionQueue* wanted,
                                                 adapter::CompletionQueue* other) const noexcept {
    if (own_completions_) return *own_completions_;
    return static_cast<CompletionQueue&>(wanted != nullptr ? *wanted : *other);
}

void QueuePair::catch_up() noexcept {
    const queues::ReentrantLock lock(domain());
    request_completions_.catch_up();
    if (&receive_completions_ != &request_completions_) receive_completions_.catch_up();
}

void QueuePair::on_report() noexcept {
    {
        const queues::ReentrantLock lock(domain());
        requests_.send_held();
        receives_.submit_waiting();
    }
    review();
}

void QueuePair::adopt_receives(adapter::QueuePair& other) {
    receives_.adopt(static_cast<QueuePair&>(other).receives_);
}

QueuePair::Load QueuePair::load() noexcept {
    const queues::ReentrantLock lock(domain());
    const std::uint32_t requests = requests_.unfinished();
    receive_completions_.catch_up();
    return {requests, receives_.unfinished(), receives_.finished()};
}

void QueuePair::set_high_watermark(std::uint32_t level) noexcept {
    const queues::ReentrantLock lock(domain());
    receives_.set_high_watermark(level);
}

void QueuePair::create_hardware() {
    const auto protection = static_cast<const Domain&>(*config_.domain).hardware();
    const auto send_cq = requests_.hardware_cq();
    const auto receive_cq =
        shared_ ? shared_->hardware_cq() : receive_room_.claim(receives_.hardware_depth());
    const auto shared = shared_ ? shared_->hardware() : nullptr;

    // Not every driver takes a size of 0.
    ibv_qp_init_attr attributes{
        .qp_context = static_cast<AsyncTarget*>(this),
        .send_cq = send_cq.get(),
        .recv_cq = receive_cq.get(),
        .srq = shared.get(),
        .cap = {.max_send_wr = requests_.hardware_entries(),
                .max_recv_wr = shared ? 0 : std::max(receives_.hardware_depth(), 1U),
                .max_send_sge = std::max(config_.requests.segments, 1U),
                .max_recv_sge = shared ? 0 : std::max(config_.receives.segments, 1U)},
        .qp_type = config_.datagram ? IBV_QPT_UD : IBV_QPT_RC,
    };
    // The deleter holds what the queue pair is made from. The protection domain is let go last.
    std::shared_ptr<ibv_qp> hardware(
        device_.create_queue_pair(*protection, attributes).release(),
        [parts = std::pair(protection, std::tuple(send_cq, receive_cq, shared))](
            ibv_qp* queue_pair) { Destroy{}(queue_pair); });

    if (shared_) shared_->claim(*hardware);
    const queues::ReentrantLock lock(domain());
    requests_.connect_to(*hardware, attributes.cap.max_inline_data);
    hardware_ = std::move(hardware);
}

void QueuePair::discard_hardware() noexcept {
    if (!hardware_) return;
    {
        const queues::ReentrantLock lock(domain());
        receives_.stop();
    }
    release_hardware();
    health_.forget();
    fault_.reset();
    has_drawn_last_ = false;
}

void QueuePair::stop_posting() noexcept {
    const queues::ReentrantLock lock(domain());
    requests_.stop();
    receives_.stop();
    receives_.open();
}

void QueuePair::finish_work() noexcept {
    if (hardware_) {
        await_flush();
        requests_.destroy_tied_windows();
        release_hardware();
    }
    const queues::ReentrantLock lock(domain());
    requests_.flush();
    receives_.flush();
}

void QueuePair::await_flush() noexcept {
    const bool was_connected = hardware_->state == IBV_QPS_RTS;
    ibv_qp_attr error_state{.qp_state = IBV_QPS_ERR};
    if (loaded::ibv_modify_qp(hardware_.get(), &error_state, IBV_QP_STATE) != 0) return;

    // iWARP has no event for this.
    const bool awaits_last_draw = shared_ && was_connected && !device_.is_iwarp();
    const Deadline deadline = Clock::now() + kLongestFlush;
    // The service thread's handlers count on keeping the control lock.
    const auto pause = [&reactor = device_.reactor()](Backoff& backoff) {
        std::optional<Reactor::Unlocked> unlocked;
        if (!reactor.is_service_thread()) unlocked.emplace(reactor);
        backoff.pause();
    };
    for (Backoff backoff; Clock::now() < deadline; pause(backoff)) {
        if (awaits_last_draw) device_.deliver_async_events();
        if (is_flushed() && (has_drawn_last_ || !awaits_last_draw)) return;
    }
}

bool QueuePair::is_flushed() noexcept {
    // One that outlives us must leave no completion behind, since that would point into our queues.
    const bool outlives_us = hardware_.use_count() > 1;
    const queues::ReentrantLock lock(domain());
    catch_up();
    return requests_.is_settled() &&
           (outlives_us ? receives_.device_owes_nothing() : receives_.is_settled());
}

// Some drivers erase a queue pair's completions when it is destroyed, and others add more until
// then.
void QueuePair::release_hardware() noexcept {
    catch_up();
    hardware_->qp_context = nullptr;
    hardware_.reset();
    catch_up();
    if (shared_) shared_->forget();
}

void QueuePair::on_async_event(ibv_event_type event) noexcept {
    if (event == IBV_EVENT_QP_LAST_WQE_REACHED) {
        has_drawn_last_ = true;
        health_.report_halt();
    } else {
        fault_ = event;
        health_.report_failure();
    }
}

}  // namespace dapple::verbs
