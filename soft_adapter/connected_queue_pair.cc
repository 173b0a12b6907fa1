#include "soft_adapter/connected_queue_pair.h"

#include "base/backoff.h"
#include "soft_adapter/memory.h"
#include "soft_adapter/redial.h"

namespace dapple::soft {

ConnectedQueuePair::~ConnectedQueuePair() {
    if (state_ != State::closed) shut(false);
}

DAT_RETURN ConnectedQueuePair::post(const adapter::Request& request) noexcept {
    const std::lock_guard lock(mutex_);
    if (!admit_request() && !await_admission()) return kQueueFull;
    if (state_ == State::open && requests().empty() && link_->try_now(request)) [[likely]] {
        complete(request, config().owner, DAT_DTO_SUCCESS);
    } else {
        start(request, config().owner);
    }
    return DAT_SUCCESS;
}

// Once is enough while nothing moves, as when the peer is stopped.
[[gnu::noinline]] bool ConnectedQueuePair::await_admission() noexcept {
    if (stalled_at_ == requests_finished()) return false;
    const Deadline deadline = Clock::now() + adapter::kWaitForRoom;
    for (Backoff backoff; state_ == State::open && link_->awaits_silent_success();) {
        if (Clock::now() >= deadline) {
            stalled_at_ = requests_finished();
            break;
        }
        mutex_.unlock();
        backoff.pause();
        mutex_.lock();
        if (admit_request()) return true;
    }
    return false;
}

[[gnu::noinline]] void ConnectedQueuePair::start(const adapter::Request& request,
                                                 DAT_HANDLE owner) noexcept {
    enqueue(request).owner = owner;
    if (state_ == State::closed) {
        flush();
    } else if (state_ >= State::open) {
        link_->transmit();
    }
}

DAT_RETURN ConnectedQueuePair::post(const adapter::Receive& receive) noexcept {
    if (const BiasedMutex::Shortcut lock(mutex_);
        lock && receive_count_ != nullptr && has_receives() && receive.segments.size() == 1 &&
        receive.length >= shortest_counted_ && enqueue(receive)) [[likely]] {
        // Release, for whatever the link has told its peer about the receives.
        receive_count_->store(receives_posted(), std::memory_order_release);
        return DAT_SUCCESS;
    }
    return post_and_tell(receive);
}

[[gnu::noinline]] DAT_RETURN ConnectedQueuePair::post_and_tell(
    const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(mutex_);
    if (!enqueue(receive)) return kQueueFull;
    on_receive_posted();
    return DAT_SUCCESS;
}

void ConnectedQueuePair::on_receive_posted() noexcept {
    if (state_ == State::open || state_ == State::closing) [[likely]] {
        link_->on_receive_posted();
    } else if (state_ == State::closed) {
        flush();
    }
}

RemoteKey ConnectedQueuePair::bind(const adapter::Bind& bind) {
    // The caller goes by the state that it saw, and making room may close the connection.
    const bool was_closed = state_ == State::closed;
    if (!has_room_for_request() && !make_room_for_request()) {
        throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
    }
    const RemoteKey key =
        was_closed ? RemoteKey{} : static_cast<Window&>(bind.window).bind(bind, origin());
    admit_request();
    start({.operation = adapter::Operation::bind, .flags = bind.flags, .cookie = bind.cookie},
          bind.owner);
    return key;
}

void ConnectedQueuePair::connect(const SocketAddress& peer, adapter::PrivateData data,
                                 Deadline /*deadline*/) {
    Transport* transport = engine().transport_to(peer);
    if (transport == nullptr) {
        close(DAT_CONNECTION_EVENT_UNREACHABLE);
        return;
    }
    attempt_ = {peer, {data.begin(), data.end()}, transport};
    link_ = transport->connect(*this, peer, data);
    state_ = State::connecting;
}

void ConnectedQueuePair::on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept
    try {
    Transport* next = event == DAT_CONNECTION_EVENT_NON_PEER_REJECTED
                          ? engine().transport_to(attempt_.peer, attempt_.transport)
                          : nullptr;
    if (next == nullptr) {
        close(event, data);
        return;
    }
    auto link = next->connect(*this, attempt_.peer, attempt_.data);
    link_->shut(false);
    attempt_.abandoned = std::exchange(link_, std::move(link));
    attempt_.transport = next;
} catch (const std::exception& error) {
    report_setup_failure(error);
    close(event);
}

void ConnectedQueuePair::accept(adapter::ConnectionRequest& request, adapter::PrivateData data) {
    link_ = static_cast<Incoming&>(request).accept(*this, data);
    if (link_) {
        on_connected(0, {});
    } else {
        close(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    }
}

void ConnectedQueuePair::on_connected(std::uint16_t local_port,
                                      adapter::PrivateData data) noexcept {
    state_ = State::open;
    config().observer->on_established(local_port, data);
    link_->transmit();
}

void ConnectedQueuePair::disconnect(bool graceful) noexcept {
    if (graceful && state_ == State::open) {
        state_ = State::closing;
        link_->transmit();
    } else {
        if (state_ == State::open || state_ == State::closing) link_->drain();
        close(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

void ConnectedQueuePair::close(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    if (state_ == State::closed) return;
    shut(event != DAT_CONNECTION_EVENT_DISCONNECTED);
    config().observer->on_closed(event, data);
}

void ConnectedQueuePair::shut(bool broken) noexcept {
    state_ = State::closed;
    receive_count_ = nullptr;
    if (link_) link_->shut(broken);
    flush();
}

}  // namespace dapple::soft
