#include "verbs_adapter/rdma_cm/connection.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/byte_order.h"
#include "verbs_adapter/rdma_cm/dialer.h"
#include "verbs_adapter/rdma_cm/messages.h"
#include "verbs_adapter/rdma_cm/transitions.h"

namespace dapple::verbs::rdma_cm {
namespace {

// The request's own limits may be more than this device allows.
ReadLimits within_limits(ReadLimits reads, const Device& device) noexcept {
    return {
        static_cast<std::uint8_t>(std::min<int>(reads.in, device.limits().max_qp_rd_atom)),
        static_cast<std::uint8_t>(std::min<int>(reads.out, device.limits().max_qp_init_rd_atom))};
}

rdma_conn_param parameters_for(const SiteSettings& site, const ibv_qp& queue_pair,
                               const Message& message, ReadLimits reads) noexcept {
    return {
        .private_data = message.data(),
        .private_data_len = message.size(),
        .responder_resources = reads.in,
        .initiator_depth = reads.out,
        .flow_control = 1,
        .retry_count = site.ack_retries,
        .rnr_retry_count = site.not_ready_retries,
        .srq = queue_pair.srq != nullptr,
        .qp_num = queue_pair.qp_num,
    };
}

std::uint16_t local_port(rdma_cm_id& id) noexcept {
    return BigEndian<std::uint16_t>::from_raw(loaded::rdma_get_src_port(&id)).host();
}

enum class Stage : std::uint8_t { idle, awaiting_reply, established, peer_has_left };

bool was_established(Stage stage) noexcept {
    return stage == Stage::established || stage == Stage::peer_has_left;
}

// A peer that abandons a connection before it hears that this is established sends a reject.
void report_end(const Device& device, Terminal& terminal, const rdma_cm_event& event) noexcept {
    if (event.event != RDMA_CM_EVENT_DISCONNECTED && event.event != RDMA_CM_EVENT_REJECTED) {
        terminal.on_ended(DAT_CONNECTION_EVENT_BROKEN, {});
    } else if (device.driver().reads_acknowledgements_late) {
        terminal.on_peer_left();
    } else {
        terminal.on_ended(DAT_CONNECTION_EVENT_DISCONNECTED, {});
    }
}

void hang_up(Channel& channel, Id id, Stage stage) noexcept {
    if (!was_established(stage)) return;
    const bool told = loaded::rdma_disconnect(id.get()) == 0;
    // On InfiniBand the kernel repeats a lost notice only while the Id lives.
    if (told && stage == Stage::established && !channel.device().is_iwarp()) {
        channel.linger(std::move(id));
    }
}

class ActiveConnection final : public Dialer {
public:
    ActiveConnection(Channel& channel, Terminal& terminal, const SocketAddress& peer,
                     adapter::PrivateData data, ReadLimits reads)
        : Dialer(channel, RDMA_PS_TCP, peer),
          terminal_(terminal),
          message_(data, kConnectBytes),
          reads_(reads),
          queue_pair_(terminal.renew_hardware()) {
        dial();
    }

    ~ActiveConnection() override {
        if (stage_ == Stage::awaiting_reply && channel_.device().is_iwarp()) {
            // iWARP cannot withdraw a request: destroying either of these would block until the
            // peer answers, and that may be waiting for the very mutex that we hold.
            channel_.linger(std::move(id_), std::move(queue_pair_));
        } else {
            hang_up(channel_, std::move(id_), stage_);
        }
    }

private:
    void on_route() override {
        // A refusal leaves an iWARP queue pair unusable.
        if (std::exchange(has_asked_, true)) {
            queue_pair_.reset();
            queue_pair_ = terminal_.renew_hardware();
        }
        initialize(channel_.device(), *id_, *queue_pair_);
        terminal_.start_receiving();

        const rdma_conn_param parameters =
            parameters_for(channel_.device().site(), *queue_pair_, message_, reads_);
        if (send_request(*id_, *queue_pair_, parameters)) {
            stage_ = Stage::awaiting_reply;
        } else if (errno == ECONNREFUSED) {
            redial();
        } else if (errno == ENETUNREACH || errno == EHOSTUNREACH || errno == ETIMEDOUT) {
            fail(DAT_CONNECTION_EVENT_UNREACHABLE, adapter::cause_of_connect_error(errno), errno);
        } else {
            throw_errno("rdma_connect");
        }
    }

    void on_reply(const rdma_cm_event& event) noexcept override {
        if (was_established(stage_)) {
            stage_ = Stage::peer_has_left;
            return report_end(channel_.device(), terminal_, event);
        }
        stage_ = Stage::idle;
        take_back(channel_.device(), event);
        switch (event.event) {
            case RDMA_CM_EVENT_CONNECT_RESPONSE:
                if (!confirm(channel_.device(), *id_, *queue_pair_)) {
                    return fail(DAT_CONNECTION_EVENT_NON_PEER_REJECTED,
                                adapter::Cause::device_fault);
                }
                [[fallthrough]];
            case RDMA_CM_EVENT_ESTABLISHED:
                stage_ = Stage::established;
                return terminal_.on_established(local_port(*id_), private_data_of(event));
            case RDMA_CM_EVENT_REJECTED:
                return on_rejected(event);
            case RDMA_CM_EVENT_UNREACHABLE:
                return fail(DAT_CONNECTION_EVENT_UNREACHABLE, adapter::Cause::unanswered);
            default:
                return fail(DAT_CONNECTION_EVENT_NON_PEER_REJECTED, adapter::Cause::device_fault);
        }
    }

    void on_rejected(const rdma_cm_event& event) noexcept {
        const auto data = parse_reject(private_data_of(event));
        if (data && (channel_.device().is_iwarp() || event.status == kConsumerReject)) {
            terminal_.on_ended(DAT_CONNECTION_EVENT_PEER_REJECTED, *data);
        } else {
            const bool is_absent = event.status == kNoListener || event.status == -ECONNREFUSED;
            redial(is_absent ? adapter::Cause::not_listening : adapter::Cause::turned_away);
        }
    }

    void give_up(DAT_EVENT_NUMBER event) noexcept override { terminal_.on_ended(event, {}); }

    Terminal& terminal_;
    const Message message_;
    const ReadLimits reads_;
    std::shared_ptr<ibv_qp> queue_pair_;
    bool has_asked_ = false;
    Stage stage_ = Stage::idle;
};

class PassiveConnection final : public Connection, Handler {
public:
    PassiveConnection(Channel& channel, Terminal& terminal, Request& request,
                      adapter::PrivateData data)
        : channel_(channel),
          terminal_(terminal),
          too_late_(channel.device().reactor(), [this] { fail(); }) {
        const Message message(data, kAcceptBytes);
        const std::shared_ptr<ibv_qp> queue_pair = terminal.renew_hardware();
        const ReadLimits reads = within_limits(request.reads(), channel.device());
        id_ = request.take_id(*this);
        if (!id_ || !reply(*queue_pair, message, reads)) {
            id_.reset();
            too_late_.start({});
        }
    }

    ~PassiveConnection() override { hang_up(channel_, std::move(id_), stage_); }

    adapter::Diagnosis diagnosis() const noexcept override {
        return {adapter::TransportKind::rdma_cm};
    }

private:
    // Each step fails if the peer has given up, even before that event is read.
    bool reply(ibv_qp& queue_pair, const Message& message, ReadLimits reads) noexcept {
        try {
            initialize(channel_.device(), *id_, queue_pair);
        } catch (const std::exception&) {
            return false;
        }
        terminal_.start_receiving();
        return send_reply(channel_.device(), *id_, queue_pair,
                          parameters_for(channel_.device().site(), queue_pair, message, reads));
    }

    void on_event(const rdma_cm_event& event) noexcept override {
        if (event.event == RDMA_CM_EVENT_ESTABLISHED) {
            stage_ = Stage::established;
            terminal_.on_established(local_port(*id_), {});
        } else if (was_established(stage_) || event.event == RDMA_CM_EVENT_DISCONNECTED) {
            stage_ = Stage::peer_has_left;
            report_end(channel_.device(), terminal_, event);
        } else {
            fail();
        }
    }

    void fail() noexcept { terminal_.on_ended(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR, {}); }

    Channel& channel_;
    Terminal& terminal_;
    Id id_;
    Stage stage_ = Stage::idle;
    Timer too_late_;
};

}  // namespace

std::unique_ptr<Connection> connect(Channel& channel, Terminal& terminal, const SocketAddress& peer,
                                    adapter::PrivateData data, ReadLimits reads) {
    return std::make_unique<ActiveConnection>(channel, terminal, peer, data, reads);
}

std::unique_ptr<Connection> accept(Channel& channel, Terminal& terminal, Request& request,
                                   adapter::PrivateData data) {
    return std::make_unique<PassiveConnection>(channel, terminal, request, data);
}

}  // namespace dapple::verbs::rdma_cm
