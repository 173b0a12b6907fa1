#include "dapl/objects/ep.h"

#include <tuple>

#include "base/backoff.h"
#include "base/log.h"
#include "dapl/core/calls.h"
#include "dapl/core/connection_log.h"
#include "dapl/core/failure_report.h"
#include "dapl/core/ia.h"
#include "dapl/objects/datagram_route.h"

namespace dapple {

Ep::Ep(Ia& owner, const EpSettings& settings)
    : Pooled(owner),
      deadline_(owner.reactor(), [this] { on_deadline(); }),
      hard_break_(owner.reactor(), [this] { on_hard_break(); }) {
    modify(settings);
}

// Closing may give up the control lock, and neither the deadline nor a watermark must act then.
Ep::~Ep() {
    deadline_.cancel();
    enter(DAT_EP_STATE_DISCONNECTED);
    if (tagged_) tagged_->leave();
    queue_pair_.reset();
    tagged_.reset();
    if (is_datagram()) DatagramRoute::free_all_of(ia(), handle());
}

DAT_RETURN_SUBTYPE Ep::state_subtype() const noexcept {
    switch (state()) {
        case DAT_EP_STATE_RESERVED:
            return DAT_INVALID_STATE_EP_RESERVED;
        case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
            return DAT_INVALID_STATE_EP_PASSCONNPENDING;
        case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
            return DAT_INVALID_STATE_EP_ACTCONNPENDING;
        case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
            return DAT_INVALID_STATE_EP_TENTCONNPENDING;
        case DAT_EP_STATE_COMPLETION_PENDING:
            return DAT_INVALID_STATE_EP_COMPLPENDING;
        case DAT_EP_STATE_CONNECTED:
            return DAT_INVALID_STATE_EP_CONNECTED;
        case DAT_EP_STATE_DISCONNECT_PENDING:
            return DAT_INVALID_STATE_EP_DISCPENDING;
        case DAT_EP_STATE_DISCONNECTED:
            return DAT_INVALID_STATE_EP_DISCONNECTED;
        default:
            return DAT_INVALID_STATE_EP_UNCONNECTED;
    }
}

void Ep::refuse_in_this_state() const { throw Error(DAT_INVALID_STATE, state_subtype()); }

void Ep::report_close() const noexcept {
    if (queue_pair_) queue_pair_->report_close();
    if (tagged_) tagged_->report_close();
}

DAT_EP_PARAM Ep::parameters() noexcept {
    report_close();
    return {.ia_handle = ia().public_handle(),
            .ep_state = state(),
            .comm = {ia().address()->sa_family, is_datagram() ? SOCK_DGRAM : SOCK_STREAM, 0},
            .local_ia_address_ptr = ia().address(),
            .local_port_qual = local_qualifier_,
            .remote_ia_address_ptr = peer_.get(),
            .remote_port_qual = peer_qualifier_,
            .pz_handle = settings_.zone.handle(),
            .recv_evd_handle = settings_.receive_evd.handle(),
            .request_evd_handle = settings_.request_evd.handle(),
            .connect_evd_handle = settings_.connect_evd.handle(),
            .srq_handle = settings_.srq.handle(),
            .ep_attr = settings_.attributes};
}

adapter::QueuePair::Load Ep::load() const noexcept {
    report_close();
    return queue_pair_ ? queue_pair_->load() : adapter::QueuePair::Load{};
}

std::optional<adapter::QueuePairConfig> Ep::queue_config(const EpSettings& settings) noexcept {
    if (!settings.zone) return std::nullopt;
    const auto completions = [](const Use<Evd>& evd) { return evd ? evd->completions() : nullptr; };
    const DAT_EP_ATTR& attributes = settings.attributes;
    return adapter::QueuePairConfig{
        .domain = &settings.zone->domain(),
        .request_completions = completions(settings.request_evd),
        .receive_completions = completions(settings.receive_evd),
        .connection_markers = completions(settings.connect_evd),
        .shared_receives = settings.srq ? &settings.srq->queue() : nullptr,
        .requests = settings.request_shape(),
        .receives = settings.receive_shape(),
        .reads_in = static_cast<std::uint32_t>(attributes.max_rdma_read_in),
        .reads_out = static_cast<std::uint32_t>(attributes.max_rdma_read_out),
        .datagram = settings.is_datagram(),
        .notifies_only_if_solicited =
            (attributes.recv_completion_flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0,
        .owner = handle(),
        .observer = this,
    };
}

void Ep::modify(const EpSettings& settings) {
    if (started_) refuse_in_this_state();
    const bool retags = tagged_settings(settings) != tagged_settings(settings_);
    auto tagged = retags ? make_tagged(settings) : nullptr;
    if (started_) refuse_in_this_state();
    if (retags && tagged_ && tagged_->channel().has_receives()) {
        throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY);
    }
    const auto old_config = queue_config(settings_);
    const auto config = queue_config(settings);
    if (config != old_config) {
        // Posted receives move to the new queue pair, so they must still make sense there.
        const std::uint32_t receives = load().receives;
        if (receives != 0 && old_config &&
            (!config || config->domain != old_config->domain ||
             config->datagram != old_config->datagram || config->receives.depth < receives ||
             config->receives.segments < old_config->receives.segments)) {
            throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY);
        }
        auto replacement = config ? ia().transport().create_queue_pair(*config) : nullptr;
        if (receives != 0) replacement->adopt_receives(*queue_pair_);
        const Call call(*this);
        queue_pair_ = std::move(replacement);
    }
    if (retags) {
        const Call call(*this);
        tagged_ = std::move(tagged);
    }
    apply(settings);
    watch_receives();
}

void Ep::apply(const EpSettings& settings) noexcept {
    settings_ = settings;
    const adapter::Capabilities& can = ia().capabilities();
    const Pz* pz = settings.zone.get();
    // The sizes in the attributes are not enforced: programs exceed them.
    request_segments_.set_rules(
        {pz, settings.request_shape().segments, is_datagram() ? can.mtu : can.max_message_bytes});
    receive_segments_.set_rules({pz, settings.receive_shape().segments, UINT32_MAX});
    takes_receives_ = queue_pair_ && !settings.srq;
    takes_reliable_receives_ = takes_receives_ && !is_datagram();
    // A datagram EP counts as connected once it knows a peer, and never enters the other state.
    state_with_connection_ =
        is_datagram() ? DAT_EP_STATE_DISCONNECT_PENDING : DAT_EP_STATE_CONNECTED;
    request_flag_mask_ =
        DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |
        DAT_COMPLETION_BARRIER_FENCE_FLAG |
        (settings.attributes.request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG);
}

void Ep::require_ready_to_connect() const {
    if (!queue_pair_) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_PZ);
    if (!settings_.connect_evd) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_EVD_CONNECT);
    if (settings_.is_tagged() && !tagged_) {
        throw Error(DAT_INVALID_STATE, settings_.receive_evd ? DAT_INVALID_STATE_EP_EVD_REQUEST
                                                             : DAT_INVALID_STATE_EP_EVD_RECV);
    }
}

// The state changes first, since the adapter may report the outcome before it returns.
template <typename Start>
void Ep::begin_connection(DAT_EP_STATE pending, const Start& start) {
    require_ready_to_connect();
    settings_.connect_evd->make_room();
    const DAT_EP_STATE before = state();
    const std::pair earlier_peer(peer_, peer_qualifier_);
    if (!is_datagram()) {
        enter(pending);
    } else if (before != DAT_EP_STATE_CONNECTED) {
        enter(DAT_EP_STATE_UNCONNECTED);  // it may seek many peers at once
    }
    try {
        start();
    } catch (...) {
        enter(before);
        std::tie(peer_, peer_qualifier_) = earlier_peer;
        throw;
    }
    started_ = true;
    counters.add(DCNT_EP_CONNECT);
}

void Ep::connect(const SocketAddress& peer, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                 adapter::PrivateData data) {
    if (!is_free_to_connect()) refuse_in_this_state();
    const adapter::Destination target{peer, port_of(qualifier, ia().capabilities())};
    begin_connection(DAT_EP_STATE_ACTIVE_CONNECTION_PENDING, [&] {
        peer_ = ia().takes_by_lid(peer) || peer.is_surely_by_lid() ? peer : target.socket();
        peer_qualifier_ = qualifier;
        log_step({handle(), peer_, peer_qualifier_}, "connecting");
        const Deadline deadline = deadline_after(timeout);
        tagged_ ? tagged_->connect(*queue_pair_, target, data, deadline)
                : queue_pair_->connect(target, data, deadline);
    });
    active_side_ = true;
    if (state() == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING && timeout != DAT_TIMEOUT_INFINITE) {
        deadline_.start(std::chrono::microseconds(timeout));
    }
}

void Ep::connect_like(const Ep& model, DAT_TIMEOUT timeout, adapter::PrivateData data) {
    // Only the side that connected knows a qualifier that the peer listens on.
    if (model.state() != DAT_EP_STATE_CONNECTED || !model.active_side_) {
        model.refuse_in_this_state();
    }
    connect(model.peer_, model.peer_qualifier_, timeout, data);
}

void Ep::accept(adapter::ConnectionRequest& request, DAT_CONN_QUAL qualifier,
                const std::shared_ptr<tagged::Doorway>& offered_at, adapter::PrivateData data) {
    begin_connection(DAT_EP_STATE_COMPLETION_PENDING, [&] {
        peer_ = request.peer();
        peer_qualifier_ = request.peer_port();
        log_step({handle(), peer_, peer_qualifier_}, "accepting");
        tagged_ ? tagged_->accept(*queue_pair_, request, offered_at, data)
                : queue_pair_->accept(request, data);
    });
    local_qualifier_ = qualifier;
}

void Ep::disconnect(bool graceful) {
    counters.add(DCNT_EP_DISCONNECT);
    if (is_datagram()) return;
    switch (state()) {
        case DAT_EP_STATE_DISCONNECTED:
            return;
        case DAT_EP_STATE_DISCONNECT_PENDING:
            if (graceful) return;
            break;
        case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
        case DAT_EP_STATE_COMPLETION_PENDING:
            graceful = false;
            break;
        case DAT_EP_STATE_CONNECTED:
            break;
        default:
            refuse_in_this_state();
    }
    deadline_.cancel();
    enter(DAT_EP_STATE_DISCONNECT_PENDING);
    const Call call(*this);
    close(graceful);
}

void Ep::close(bool graceful) noexcept {
    tagged_ ? tagged_->disconnect(graceful) : queue_pair_->disconnect(graceful);
}

// Closes the connection on the provider's own account.
void Ep::end_as(DAT_EVENT_NUMBER event) noexcept {
    ending_ = event;
    enter(DAT_EP_STATE_DISCONNECT_PENDING);
    close(false);
}

void Ep::on_deadline() noexcept {
    ia().counters.add(DCNT_IA_CM_ERR_TIMEOUT);
    end_as(DAT_CONNECTION_EVENT_TIMED_OUT);
}

void Ep::on_hard_break() noexcept {
    if (state() == DAT_EP_STATE_CONNECTED) end_as(DAT_CONNECTION_EVENT_BROKEN);
}

void Ep::settle() {
    Reactor& reactor = ia().reactor();
    const DAT_EP_HANDLE self = handle();
    for (Backoff backoff; require(self).calls_ != 0;) {
        const Reactor::Unlocked unlocked(reactor);
        backoff.pause();
    }
    report_close();
    if (!tagged_) return;
    const Call call(*this);
    tagged_->settle();
}

void Ep::reset() {
    settle();
    if (state() == DAT_EP_STATE_UNCONNECTED) return;
    const auto config = queue_config(settings_);
    if (state() != DAT_EP_STATE_DISCONNECTED || !config) refuse_in_this_state();
    auto tagged = make_tagged(settings_);
    if (state() != DAT_EP_STATE_DISCONNECTED) return;  // another thread has reset it meanwhile
    queue_pair_ = ia().transport().create_queue_pair(*config);
    tagged_.swap(tagged);
    peer_ = {};
    local_qualifier_ = peer_qualifier_ = 0;
    active_side_ = started_ = false;
    enter(DAT_EP_STATE_UNCONNECTED);
    watch_receives();
    const Call call(*this);
    tagged.reset();
}

void Ep::set_watermarks(DAT_COUNT soft, DAT_COUNT hard) {
    const auto level = [](DAT_COUNT watermark) -> std::uint32_t {
        return watermark == DAT_WATERMARK_INFINITE ? adapter::kNoWatermark : watermark;
    };
    settings_.attributes.srq_soft_hw = soft;
    soft_watermark_.store(level(soft), std::memory_order_relaxed);
    hard_watermark_.store(level(hard), std::memory_order_relaxed);
    watch_receives();
}

// The hard one breaks a connection, so it counts only while there is one.
std::uint32_t Ep::lowest_watermark() const noexcept {
    const std::uint32_t soft = soft_watermark_.load(std::memory_order_relaxed);
    if (state() != DAT_EP_STATE_CONNECTED || is_datagram()) return soft;
    return std::min(soft, hard_watermark_.load(std::memory_order_relaxed));
}

void Ep::watch_receives() noexcept {
    if (queue_pair_) queue_pair_->set_high_watermark(lowest_watermark());
}

std::uint32_t Ep::on_high_watermark(std::uint32_t receives) noexcept {
    const auto trips = [receives](std::atomic<std::uint32_t>& watermark) {
        std::uint32_t level = watermark.load(std::memory_order_relaxed);
        return receives > level && watermark.compare_exchange_strong(level, adapter::kNoWatermark,
                                                                     std::memory_order_relaxed);
    };
    if (trips(soft_watermark_)) {
        ia().report(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle(),
                    DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    }
    if (state() == DAT_EP_STATE_CONNECTED && !is_datagram() && trips(hard_watermark_)) {
        hard_break_.raise();
    }
    return lowest_watermark();
}

void Ep::announce(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept {
    log_outcome({handle(), peer_, peer_qualifier_}, event);
    // The program may still be reading the data of an earlier event.
    if (!data.empty()) peer_data_ = PrivateDataCopy(data);
    settings_.connect_evd->deliver({.number = event,
                                    .count = data.empty() ? 0 : peer_data_.size(),
                                    .subject = handle(),
                                    .attachment = peer_data_.data()});
}

void Ep::on_established(std::uint16_t local_port, adapter::PrivateData data) noexcept {
    const DAT_EP_STATE before = state();
    if (before == DAT_EP_STATE_DISCONNECT_PENDING) return;
    const bool active = before == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
    ia().counters.add(active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST);
    if (active) local_qualifier_ = local_port;
    if (tagged_) data = tagged_->on_established(data);
    deadline_.cancel();
    enter(DAT_EP_STATE_CONNECTED);
    announce(DAT_CONNECTION_EVENT_ESTABLISHED, data);
    watch_receives();
}

void Ep::on_closed(DAT_EVENT_NUMBER event, adapter::PrivateData data,
                   const adapter::Diagnosis& why) noexcept {
    tagged_ ? tagged_->on_closed(event, data, why) : on_end(event, data, why);
}

void Ep::on_end(DAT_EVENT_NUMBER event, adapter::PrivateData data,
                const adapter::Diagnosis& why) noexcept {
    // A break at a watermark is the program's own wish, and so goes by the adapter's event.
    report_failure(
        ending_ == DAT_CONNECTION_EVENT_TIMED_OUT ? DAT_CONNECTION_EVENT_TIMED_OUT : event,
        {peer_, peer_qualifier_, port_of(peer_qualifier_, ia().capabilities())}, why);
    deadline_.cancel();
    enter(DAT_EP_STATE_DISCONNECTED);
    announce(std::exchange(ending_, std::nullopt).value_or(event), data);
    // Devices call this the last-WQE event: the EP will draw no more from the SRQ.
    if (settings_.srq) ia().report(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
}

void Ep::announce_route(DAT_IB_EVENT_NUMBER event, DAT_IB_EXT_TYPE outcome,
                        adapter::DatagramPeer peer, adapter::PrivateData data) noexcept try {
    const auto& route = ia().create<DatagramRoute>(handle(), outcome, std::move(peer), data);
    settings_.connect_evd->deliver(
        {.number = event, .subject = handle(), .attachment = route.handle()});
} catch (const std::exception& error) {
    log_problem("a datagram peer was lost: %s", error.what());
    settings_.connect_evd->deliver(
        {.number = DAT_IB_UD_CONNECTION_ERROR_EVENT, .subject = handle()});
}

void Ep::on_peer_found(adapter::DatagramPeer peer, adapter::PrivateData data) noexcept {
    ia().counters.add(DCNT_IA_CM_AH_RESOLVED);
    enter(DAT_EP_STATE_CONNECTED);
    const auto outcome = peer.accepted_here ? DAT_IB_UD_PASSIVE_REMOTE_AH : DAT_IB_UD_REMOTE_AH;
    announce_route(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED, outcome, std::move(peer), data);
}

void Ep::on_peer_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data,
                         const adapter::Destination& peer, const adapter::Diagnosis& why) noexcept {
    report_failure(event, {peer.address, peer.port, peer.port}, why);
    if (event == DAT_CONNECTION_EVENT_PEER_REJECTED) {
        announce_route(DAT_IB_UD_CONNECTION_REJECT_EVENT, DAT_IB_UD_CONNECT_REJECT, {}, data);
    } else {
        announce_route(DAT_IB_UD_CONNECTION_ERROR_EVENT, DAT_IB_UD_CONNECT_ERROR, {}, data);
    }
}

void Ep::on_fault() noexcept {
    ia().counters.add(DCNT_IA_ASYNC_QP_ERROR);
    // An SRQ's endpoint gets this event once, when it closes.
    if (!settings_.srq) ia().report(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
}

}  // namespace dapple
