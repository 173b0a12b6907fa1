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

CompletionQueue& own(adapter::CompletionQueue* queue) {
    return static_cast<CompletionQueue&>(*queue);
}

}  // namespace

QueuePair::QueuePair(Device& device, const adapter::QueuePairConfig& config)
    : device_(device),
      config_(config),
      health_(device.errands(), [this] { on_report(); }),
      requests_(own(config.request_completions), config, widest_window(device), health_),
      receives_(own(config.receive_completions), config, widest_window(device), health_) {
    if (config.shared_receives != nullptr) {
        shared_.emplace(static_cast<SharedQueue&>(*config.shared_receives), config, health_);
    }
}

// Each queue's completions must fit in one hardware completion queue.
std::uint32_t QueuePair::widest_window(const Device& device) noexcept {
    const int entries = std::min(device.limits().max_qp_wr, device.limits().max_cqe);
    return std::max(entries - int{SendQueue::kMostExtraEntries}, 1);
}

void QueuePair::on_report() noexcept {
    requests_.refill();
    receives_.refill();
    review();
}

void QueuePair::adopt_receives(adapter::QueuePair& other) {
    receives_.adopt(static_cast<QueuePair&>(other).receives_);
}

// A device does not say what it has drawn from a shared queue until that has finished.
QueuePair::Load QueuePair::load() noexcept {
    const std::uint32_t requests = requests_.unfinished();
    if (shared_) return {requests, 0, shared_->finished()};
    const auto [unfinished, finished] = receives_.counts();
    return {requests, unfinished, finished};
}

void QueuePair::create_hardware() {
    const auto domain = static_cast<const Domain&>(*config_.domain).hardware();
    const auto send_lane = requests_.lane();
    const auto receive_lane = shared_ ? shared_->lane() : receives_.lane();
    const auto shared = shared_ ? shared_->hardware() : nullptr;

    // Not every driver takes a size of 0.
    ibv_qp_init_attr attributes{
        .qp_context = static_cast<AsyncTarget*>(this),
        .send_cq = send_lane.get(),
        .recv_cq = receive_lane.get(),
        .srq = shared.get(),
        .cap = {.max_send_wr = requests_.hardware_depth(),
                .max_recv_wr = shared ? 0 : std::max(receives_.hardware_depth(), 1U),
                .max_send_sge = std::max(config_.requests.segments, 1U),
                .max_recv_sge = shared ? 0 : std::max(config_.receives.segments, 1U)},
        .qp_type = config_.datagram ? IBV_QPT_UD : IBV_QPT_RC,
    };
    // The deleter holds what the queue pair is made from. The domain is let go last.
    std::shared_ptr<ibv_qp> hardware(
        device_.create_queue_pair(*domain, attributes).release(),
        [parts = std::pair(domain, std::tuple(send_lane, receive_lane, shared))](
            ibv_qp* queue_pair) { Destroy{}(queue_pair); });

    if (shared_) shared_->claim(*hardware);
    requests_.connect_to(*hardware, attributes.cap.max_inline_data,
                         device_.mixes_fences_and_reads());
    hardware_ = std::move(hardware);
}

void QueuePair::discard_hardware() noexcept {
    if (!hardware_) return;
    receives_.stop();
    release_hardware();
    health_.forget();
    faulted_ = false;
    has_drawn_last_ = false;
}

void QueuePair::open_receives() noexcept {
    receives_.open();
    if (shared_) shared_->open();
}

void QueuePair::stop_posting() noexcept {
    requests_.stop();
    receives_.stop();
}

void QueuePair::finish_work() noexcept {
    open_receives();
    if (hardware_) {
        await_flush();
        requests_.destroy_tied_windows();
        release_hardware();
    }
    requests_.flush();
    receives_.flush();
}

void QueuePair::await_flush() noexcept {
    const bool was_connected = hardware_->state == IBV_QPS_RTS;
    ibv_qp_attr error_state{.qp_state = IBV_QPS_ERR};
    if (::ibv_modify_qp(hardware_.get(), &error_state, IBV_QP_STATE) != 0) return;

    // iWARP has no event for this.
    const bool awaits_last_draw = shared_ && was_connected && !device_.is_iwarp();
    // One that outlives us must leave no completion behind, since that would point into our queues.
    const bool outlives_us = hardware_.use_count() > 1;
    const Deadline deadline = Clock::now() + kLongestFlush;
    for (Backoff backoff; Clock::now() < deadline; backoff.pause()) {
        if (awaits_last_draw) device_.deliver_async_events();
        if (requests_.is_settled() && (has_drawn_last_ || !awaits_last_draw) &&
            (outlives_us ? receives_.device_owes_nothing() : receives_.is_settled())) {
            return;
        }
    }
}

// Some drivers erase a queue pair's completions when it is destroyed, and others add more until
// then.
void QueuePair::release_hardware() noexcept {
    const auto gather = [this] {
        config_.request_completions->pending();
        config_.receive_completions->pending();
    };
    gather();
    hardware_->qp_context = nullptr;
    hardware_.reset();
    gather();
    if (shared_) shared_->forget();
}

void QueuePair::on_async_event(ibv_event_type event) noexcept {
    if (event == IBV_EVENT_QP_LAST_WQE_REACHED) {
        has_drawn_last_ = true;
        health_.report_halt();
    } else {
        faulted_ = true;
        health_.report_failure();
    }
}

}  // namespace dapple::verbs
