#include "verbs_adapter/queues/datagram_queue_pair.h"

#include <chrono>
#include <utility>

#include "base/backoff.h"

namespace dapple::verbs {

DatagramQueuePair::DatagramQueuePair(Device& device, queues::DomainPool& domains,
                                     ConnectionManager& manager,
                                     const adapter::QueuePairConfig& config)
    : QueuePair(device, domains, config), manager_(manager) {
    create_hardware();
    number_ = hardware_->qp_num;
    manager.activate(*hardware_);
    if (device.driver().sends_datagrams_late) device.late_senders().insert(this);
    const queues::ReentrantLock lock(domain());
    receives_.start(*hardware_);
    receives_.open();
    requests_.start();
}

DatagramQueuePair::~DatagramQueuePair() {
    exchanges_.clear();  // first, so that none can end during the flush
    if (device_.late_senders().erase(this) != 0) finish_sends();
    shut_down();
}

// A program cannot tell when a suppressed send has left, and on hardware it need not.
void DatagramQueuePair::finish_sends() noexcept {
    constexpr std::chrono::milliseconds kLongestWait{100};  // another thread may keep posting
    wait_until(kLongestWait, [this] { return load().requests == 0; });
}

void DatagramQueuePair::connect(const adapter::Destination& peer, adapter::PrivateData data,
                                Deadline deadline) {
    keep(manager_.ask(*this, peer, data, deadline), peer);
}

void DatagramQueuePair::accept(adapter::ConnectionRequest& request, adapter::PrivateData data) {
    const adapter::Destination peer{request.peer(), request.peer_port()};
    keep(manager_.answer(*this, request, data), peer);
}

void DatagramQueuePair::keep(std::unique_ptr<Connection> exchange,
                             const adapter::Destination& peer) {
    const Connection* key = exchange.get();
    exchanges_.emplace(key, Exchange{std::move(exchange), peer});
}

// There is no connection to end, only exchanges that are still under way.
void DatagramQueuePair::disconnect(bool /*graceful*/) noexcept {
    while (!exchanges_.empty()) {
        on_refused(*exchanges_.begin()->second.connection, DAT_CONNECTION_EVENT_DISCONNECTED, {});
    }
}

void DatagramQueuePair::on_found(Connection& exchange, const DatagramRoute& route,
                                 adapter::PrivateData data) noexcept {
    const auto finished = exchanges_.extract(&exchange);  // keeps the arguments alive
    std::unique_ptr<AddressHandle> handle;
    try {
        const auto& domain = static_cast<const Domain&>(*config_.domain);
        handle = std::make_unique<AddressHandle>(device_, domain.hardware(), route.path, route.key);
    } catch (const std::exception& error) {
        adapter::Diagnosis why = exchange.diagnosis();
        why.blame_this_process(error);
        config_.observer->on_peer_refused(DAT_CONNECTION_EVENT_UNREACHABLE, {},
                                          finished.mapped().peer, why);
        return;
    }
    config_.observer->on_peer_found(
        {std::move(handle), route.queue, route.address, route.accepted_here}, data);
}

void DatagramQueuePair::on_refused(Connection& exchange, DAT_EVENT_NUMBER event,
                                   adapter::PrivateData data) noexcept {
    const auto finished = exchanges_.extract(&exchange);
    config_.observer->on_peer_refused(event, data, finished.mapped().peer, exchange.diagnosis());
}

// A datagram that is too long fails only its own receive. Other failures halt the queue pair.
void DatagramQueuePair::review() noexcept {
    if (is_shut_down_ || (!health_.halted() && state_of(*hardware_) == IBV_QPS_RTS)) return;
    shut_down();
    config_.observer->on_fault();
}

void DatagramQueuePair::shut_down() noexcept {
    is_shut_down_ = true;
    stop_posting();
    finish_work();
}

}  // namespace dapple::verbs
