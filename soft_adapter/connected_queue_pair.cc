#include "soft_adapter/connected_queue_pair.h"

#include <mutex>

#include "adapter/queues/failures.h"
#include "base/backoff.h"
#include "soft_adapter/memory.h"

namespace dapple::soft {
namespace {

using queues::kQueueFull;
using queues::ReentrantLock;

// What is retried waits for one slice of a copy at most, unless a peer is stuck.
constexpr std::chrono::microseconds kRetryPause{100};

// Beside a post that has taken this long, the end of the peer's lease is no great delay.
constexpr std::chrono::microseconds kLongestWatch{100};
constexpr unsigned kRoundsPerWiderPoll = 32;

constexpr bool is_one_sided(adapter::Operation operation) noexcept {
    return operation == adapter::Operation::write || adapter::has_reply(operation);
}

}  // namespace

ConnectedQueuePair::ConnectedQueuePair(Engine& engine, const adapter::QueuePairConfig& config)
    : QueuePair(engine, config),
      retry_(engine.scheduler().timers(), group(), [this] { on_retry(); }),
      close_report_(engine.reactor(), [this] { report_close(); }) {}

ConnectedQueuePair::~ConnectedQueuePair() {
    {
        const ReentrantLock lock(domain());
        if (is_linked_up()) {
            group().begin_turn();
            link_->drain();
        }
        shut(DAT_CONNECTION_EVENT_DISCONNECTED);
        unreported_end_.reset();
    }
    await_flush();
    const ReentrantLock lock(domain());
    retry_.cancel();
}

// Posting.

bool ConnectedQueuePair::find_credit() noexcept {
    return !requests().credits().are_spent() ||
           wait_for_credit([this] { return state_ == State::open && link_->is_success_due(); });
}

DAT_RETURN ConnectedQueuePair::post(const adapter::Request& request) noexcept {
    const std::lock_guard lock(domain());
    if (!find_credit()) return kQueueFull;
    carry_out(request);
    return DAT_SUCCESS;
}

void ConnectedQueuePair::carry_out(const adapter::Request& request) noexcept {
    if (may_try_now() && direct_link_->try_now(request)) {
        requests().post_finished(request, config().owner);
    } else {
        start(request, config().owner);
    }
}

[[gnu::noinline]] void ConnectedQueuePair::start(const adapter::Request& request,
                                                 DAT_HANDLE owner) noexcept {
    enqueue(request, owner);
    if (is_linked_up()) {
        group().begin_turn();
        link_->transmit();
        if (is_one_sided(request.operation) && is_linked_up() && link_->should_watch()) {
            watch_requests();
            request_completions().count_watch(group());
        }
    } else if (state_ == State::closed) {
        flush();
    }
}

// Other links are polled too, since their peers' posts may be waiting in the same way.
void ConnectedQueuePair::watch_requests() noexcept {
    std::optional<Deadline> leave;
    bool is_last_lap = false;  // a thread that was preempted has yet to act on the time that passed
    for (unsigned round = 1; is_linked_up() && link_->watch_requests(); ++round) {
        if (round % kRoundsPerWiderPoll == 0 || group().is_spent()) {
            if (is_last_lap || group().is_spent()) return;
            const Deadline now = Clock::now();
            if (!leave) leave = now + kLongestWatch;
            is_last_lap = now >= *leave;
            request_completions().drive_all();
        }
    }
}

DAT_RETURN ConnectedQueuePair::post(const adapter::Receive& receive) noexcept {
    const std::lock_guard lock(domain());
    if (receives().credits().are_spent()) return kQueueFull;
    start(receive);
    return DAT_SUCCESS;
}

void ConnectedQueuePair::start(const adapter::Receive& receive) noexcept {
    enqueue(receive);
    tell_of_receive();
}

void ConnectedQueuePair::tell_of_receive() noexcept {
    on_receive_posted();
    receives().check_watermark();
}

void ConnectedQueuePair::on_receive_posted() noexcept {
    if (is_linked_up()) [[likely]] {
        group().begin_turn();
        link_->on_receive_posted();
    } else if (state_ == State::closed) {
        flush();
    }
}

void ConnectedQueuePair::await_credit() noexcept {
    const std::lock_guard lock(domain());
    find_credit();
}

adapter::QueuePair::Load ConnectedQueuePair::load() noexcept {
    const ReentrantLock lock(domain());
    if (state_ == State::open) link_->on_queried();
    return QueuePair::load();
}

// The credit is held meanwhile, since ending the window's last binding must wait for turns to end.
RemoteKey ConnectedQueuePair::bind(const adapter::Bind& bind) {
    std::unique_lock lock(domain());
    // The caller goes by the state that it was told of.
    const bool was_closed = state_ == State::closed && !unreported_end_;
    if (requests().credits().are_spent()) throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
    requests().hold_credit();
    lock.unlock();

    const auto give_credit_back = [&] {
        lock.lock();
        requests().release_credit();
    };
    RemoteKey key{};
    try {
        if (!was_closed) key = static_cast<Window&>(bind.window).bind(bind, origin());
    } catch (...) {
        give_credit_back();
        throw;
    }
    give_credit_back();
    start({.operation = adapter::Operation::bind, .flags = bind.flags, .cookie = bind.cookie},
          bind.owner);
    return key;
}

ConnectedQueuePair::Invalidation ConnectedQueuePair::invalidate(RemoteKey key) noexcept {
    if (!invalidation_ && !Window::invalidate(engine(), key, origin(), invalidation_)) {
        return Invalidation::refused;
    }
    const Revocation::Progress progress = invalidation_->advance(&group());
    if (progress == Revocation::Progress::pending) {
        retry_.start(kRetryPause);
        return Invalidation::pending;
    }
    invalidation_.reset();
    retry_.cancel();
    return progress == Revocation::Progress::done ? Invalidation::done : Invalidation::refused;
}

// Connecting.

void ConnectedQueuePair::connect(const adapter::Destination& destination, adapter::PrivateData data,
                                 Deadline /*deadline*/) {
    attempt_ = std::make_unique<Attempt>(engine(), destination, data);
    Transport* transport = attempt_->transport();
    if (transport == nullptr) return on_refused(DAT_CONNECTION_EVENT_UNREACHABLE, {});
    auto link = transport->connect(*this, destination.socket(), data);
    const ReentrantLock lock(domain());
    link_ = std::move(link);
    state_ = State::connecting;
}

void ConnectedQueuePair::on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    const auto try_next = [this] {
        auto link =
            attempt_->transport()->connect(*this, attempt_->peer().socket(), attempt_->data());
        const ReentrantLock lock(domain());
        link_->shut(false);
        abandoned_ = std::exchange(link_, std::move(link));
    };
    if (attempt_ && link_ && attempt_->moves_on(event, link_->diagnosis(), try_next)) {
        return;
    }
    const ReentrantLock lock(domain());
    shut(event);
    if (attempt_) diagnosis_ = attempt_->diagnosis();
    report_close(data);
}

void ConnectedQueuePair::accept(adapter::ConnectionRequest& request, adapter::PrivateData data) {
    attempt_.reset();  // one may have failed to start
    const ReentrantLock lock(domain());
    link_ = static_cast<Incoming&>(request).accept(*this, data);
    if (link_) {
        on_connected(0, {});
    } else {
        on_refused(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR, {});
    }
}

void ConnectedQueuePair::on_connected(std::uint16_t local_port,
                                      adapter::PrivateData data) noexcept {
    state_ = State::open;
    attempt_.reset();
    config().observer->on_established(local_port, data);
    group().begin_turn();
    link_->transmit();
}

// Closing.

void ConnectedQueuePair::disconnect(bool graceful) noexcept {
    {
        const ReentrantLock lock(domain());
        group().begin_turn();
        if (graceful && state_ == State::open) {
            state_ = State::closing;
            direct_link_ = nullptr;
            link_->transmit();
        } else {
            if (is_linked_up()) link_->drain();
            shut(DAT_CONNECTION_EVENT_DISCONNECTED);
        }
    }
    // The service thread must not wait. There on_retry() finishes the close, and has it reported.
    if (!engine().reactor().is_service_thread()) await_flush();
    report_close();
}

void ConnectedQueuePair::close(DAT_EVENT_NUMBER event) noexcept {
    if (state_ >= State::letting_go) return;
    shut(event);
    if (state_ == State::closed) close_report_.raise();
}

void ConnectedQueuePair::shut(DAT_EVENT_NUMBER event) noexcept {
    if (state_ >= State::letting_go) return;
    state_ = State::letting_go;
    unreported_end_ = event;
    direct_link_ = nullptr;
    receive_count_ = nullptr;
    receive_completions().set_latest_source(nullptr);
    if (link_) {
        diagnosis_ = diagnose();
        link_->shut(event != DAT_CONNECTION_EVENT_DISCONNECTED);
    }
    try_to_flush();
}

adapter::Diagnosis ConnectedQueuePair::diagnose() noexcept {
    using adapter::Cause;
    adapter::Diagnosis found = link_->diagnosis();
    const Cause of_work =
        queues::cause_of_failure(requests().first_failure(), receives().first_failure());
    if (of_work != Cause::unknown) found.cause = of_work;
    for (std::uint32_t index = 0; found.cause == Cause::peer_left && index < requests().size();
         ++index) {
        if (!SendQueue::is_suppressed(requests()[index])) found.cause = Cause::peer_died;
    }
    return found;
}

// A flush gives the program its memory back, so it waits for any copy that the peer is making.
bool ConnectedQueuePair::try_to_flush() noexcept {
    if (link_ && !link_->try_to_let_go()) {
        retry_.start(kRetryPause);
        return false;
    }
    state_ = State::closed;
    flush();
    return true;
}

void ConnectedQueuePair::await_flush() noexcept {
    const auto is_letting_go = [this] {
        const ReentrantLock lock(domain());
        return state_ == State::letting_go && !try_to_flush();
    };
    for (Backoff backoff; is_letting_go();) {
        const Reactor::Unlocked unlocked(engine().reactor());
        backoff.pause();
    }
}

void ConnectedQueuePair::on_retry() noexcept {
    if (is_linked_up()) {
        link_->on_receive_posted();
    } else if (state_ == State::letting_go && try_to_flush()) {
        close_report_.raise();
    }
}

void ConnectedQueuePair::report_close(adapter::PrivateData data) noexcept {
    const ReentrantLock lock(domain());
    if (state_ != State::closed || !unreported_end_) return;
    config().observer->on_closed(*std::exchange(unreported_end_, std::nullopt), data, diagnosis_);
}

}  // namespace dapple::soft
