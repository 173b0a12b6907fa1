#include "verbs_adapter/queues/connected_queue_pair.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "adapter/queues/failures.h"

namespace dapple::verbs {
namespace {

// On iWARP the active side must send the first frame, and DAT has no such rule. So that side opens
// with a probe, which is enough for a device that holds the passive side's frames back. With one
// that does not, a frame close behind the reply can end the connection. As a probe leaves no trace,
// the passive side then keeps its requests until a message has come or this time has passed.
constexpr std::chrono::milliseconds kFirstFrameWait{50};

// An iWARP queue pair halts a moment before the connection manager says that the peer has closed.
constexpr std::chrono::milliseconds kReasonWait{500};

// For the answers that a peer sent before it left. No more will come, so this is short.
constexpr std::chrono::milliseconds kLastAnswerWait{50};

// Programs read from endpoints that ask for no reads, and OFA DAPL's passive side lets them.
std::uint8_t at_least_one(std::uint32_t reads) noexcept { return std::max(reads, 1U); }

}  // namespace

ConnectedQueuePair::ConnectedQueuePair(Device& device, queues::DomainPool& domains,
                                       ConnectionManager& manager,
                                       const adapter::QueuePairConfig& config)
    : QueuePair(device, domains, config),
      manager_(manager),
      first_frame_timer_(device.reactor(), [this] { release_requests(); }),
      reason_timer_(device.reactor(), [this] { close(DAT_CONNECTION_EVENT_BROKEN); }),
      last_answer_timer_(device.reactor(),
                         [this] { on_ended(DAT_CONNECTION_EVENT_DISCONNECTED, {}); }) {}

ConnectedQueuePair::~ConnectedQueuePair() {
    if (state_ != State::closed) shut_down();
}

void ConnectedQueuePair::connect(const adapter::Destination& peer, adapter::PrivateData data,
                                 Deadline /*deadline*/) {
    open_.emplace(device_);
    try {
        connection_ = manager_.connect(
            *this, peer, data, {at_least_one(config_.reads_in), at_least_one(config_.reads_out)});
    } catch (...) {
        discard_hardware();
        throw;
    }
    state_ = State::connecting;
}

void ConnectedQueuePair::accept(adapter::ConnectionRequest& request, adapter::PrivateData data) {
    open_.emplace(device_);
    try {
        connection_ = manager_.accept(*this, request, data);
    } catch (...) {
        discard_hardware();
        throw;
    }
    state_ = State::accepting;
}

std::shared_ptr<ibv_qp> ConnectedQueuePair::renew_hardware() {
    discard_hardware();
    create_hardware();
    return hardware_;
}

void ConnectedQueuePair::start_receiving() noexcept {
    const queues::ReentrantLock lock(domain());
    receives_.start(*hardware_);
}

void ConnectedQueuePair::probe() noexcept {
    const queues::ReentrantLock lock(domain());
    requests_.probe();
}

// The observer hears first, so that no request's completion can come ahead of its marker.
void ConnectedQueuePair::on_established(std::uint16_t local_port,
                                        adapter::PrivateData data) noexcept {
    const queues::ReentrantLock lock(domain());
    const bool is_passive = std::exchange(state_, State::connected) == State::accepting;
    config_.observer->on_established(local_port, data);
    receives_.commit();
    if (device_.driver().sends_before_first_frame && is_passive) {
        awaits_first_frame_ = true;
        first_frame_timer_.start(kFirstFrameWait);
    } else {
        requests_.start();
        if (device_.is_iwarp() && !is_passive) requests_.probe();
    }
    receives_.open();
    if (awaits_first_frame_ || health_.failed() || health_.halted()) health_.report_progress();
}

void ConnectedQueuePair::on_ended(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    if (event == DAT_CONNECTION_EVENT_DISCONNECTED && has_broken()) {
        event = DAT_CONNECTION_EVENT_BROKEN;
    }
    close(event, data);
}

void ConnectedQueuePair::on_peer_left() noexcept {
    if (load().requests == 0) return on_ended(DAT_CONNECTION_EVENT_DISCONNECTED, {});
    last_answer_timer_.start(kLastAnswerWait);
}

// After a fault both sides disconnect, and the peer's notice can overtake our own device's.
bool ConnectedQueuePair::has_broken() noexcept {
    device_.deliver_async_events();
    catch_up();
    return health_.failed() || (!device_.is_iwarp() && state_of(*hardware_) == IBV_QPS_ERR);
}

void ConnectedQueuePair::disconnect(bool graceful) noexcept {
    if (state_ == State::idle || state_ == State::closed) return;
    if (!graceful || state_ == State::connecting || state_ == State::accepting) {
        close(DAT_CONNECTION_EVENT_DISCONNECTED);
        return;
    }
    state_ = State::draining;
    {
        const queues::ReentrantLock lock(domain());
        requests_.report_progress();
    }
    review();
}

// While an attempt is under way, it is for the connection manager to say how that ends.
void ConnectedQueuePair::review() noexcept {
    if (state_ != State::connected && state_ != State::draining) return;

    const Load now = load();
    if (health_.failed() || (health_.halted() && !device_.is_iwarp())) {
        close(DAT_CONNECTION_EVENT_BROKEN);
    } else if (state_ == State::draining && now.requests == 0) {
        close(DAT_CONNECTION_EVENT_DISCONNECTED);
    } else if (health_.halted()) {
        if (!std::exchange(awaits_reason_, true)) reason_timer_.start(kReasonWait);
    } else if (awaits_first_frame_ && now.receives_finished != 0) {
        release_requests();
    }
}

void ConnectedQueuePair::release_requests() noexcept {
    awaits_first_frame_ = false;
    first_frame_timer_.cancel();
    const queues::ReentrantLock lock(domain());
    requests_.start();
    if (state_ == State::draining) health_.report_progress();  // they may all be unsignalled
}

void ConnectedQueuePair::shut_down() noexcept {
    state_ = State::closed;
    first_frame_timer_.cancel();
    reason_timer_.cancel();
    last_answer_timer_.cancel();
    stop_posting();
    connection_.reset();
    finish_work();
    open_.reset();
}

void ConnectedQueuePair::close(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    if (fault_) config_.observer->on_fault();
    adapter::Diagnosis why = connection_ ? connection_->diagnosis() : adapter::Diagnosis{};
    shut_down();
    if (event == DAT_CONNECTION_EVENT_BROKEN) why.cause = cause_of_break();
    config_.observer->on_closed(event, data, why);
}

adapter::Cause ConnectedQueuePair::cause_of_break() noexcept {
    using enum adapter::Cause;
    const queues::ReentrantLock lock(domain());
    const adapter::Cause of_work =
        queues::cause_of_failure(requests_.first_failure(), receives_.first_failure());
    if (of_work != unknown) return of_work;
    if (requests_.ran_out_of_retries()) return retries_ran_out;
    if (fault_ == IBV_EVENT_QP_ACCESS_ERR) return key_refused_here;
    return device_fault;
}

}  // namespace dapple::verbs
