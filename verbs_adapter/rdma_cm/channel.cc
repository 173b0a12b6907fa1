#include "verbs_adapter/rdma_cm/channel.h"

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <utility>

namespace dapple::verbs::rdma_cm {
namespace {

rdma_event_channel* create_event_channel() {
    rdma_event_channel* channel = loaded::rdma_create_event_channel();
    if (channel == nullptr) throw_errno("rdma_create_event_channel");
    return channel;
}

}  // namespace

// The two kinds of event parameters begin alike.
static_assert(offsetof(rdma_conn_param, private_data) == offsetof(rdma_ud_param, private_data));
static_assert(offsetof(rdma_conn_param, private_data_len) ==
              offsetof(rdma_ud_param, private_data_len));

adapter::PrivateData private_data_of(const rdma_cm_event& event) noexcept {
    const rdma_conn_param& parameters = event.param.conn;
    return {static_cast<const std::byte*>(parameters.private_data), parameters.private_data_len};
}

class Channel::Lingerer final : public Handler {
public:
    void on_event(const rdma_cm_event& /*event*/) noexcept override { list->erase(position); }

    std::list<Lingerer>* list = nullptr;
    std::list<Lingerer>::iterator position;
    std::shared_ptr<ibv_qp> queue_pair;
    Id id;
};

Channel::Channel(Device& device)
    : device_(device),
      ports_(device.is_iwarp() ? network::PortPlan::from_setting() : network::PortPlan()),
      events_(create_event_channel()),
      watch_(device.reactor(), without_blocking(events_->fd), [this] { deliver_event(); }) {}

Channel::~Channel() = default;

Id Channel::create_id(rdma_port_space space, Handler* handler) {
    rdma_cm_id* id = nullptr;
    checked(loaded::rdma_create_id(events_.get(), &id, handler, space), "rdma_create_id");
    return Id(id);
}

void Channel::linger(Id id, std::shared_ptr<ibv_qp> queue_pair) noexcept {
    try {
        Lingerer& lingerer = lingerers_.emplace_front();
        lingerer.list = &lingerers_;
        lingerer.position = lingerers_.begin();
        lingerer.queue_pair = std::move(queue_pair);
        lingerer.id = handled_by(lingerer, std::move(id));
    } catch (const std::bad_alloc&) {
        id.reset();  // slower or less sure, but as correct
    }
}

// One a turn, so that the control lock is let go in between.
void Channel::deliver_event() noexcept {
    rdma_cm_event* original = nullptr;
    if (loaded::rdma_get_cm_event(events_.get(), &original) != 0) return;

    rdma_cm_event event = *original;
    std::array<std::byte, std::numeric_limits<std::uint8_t>::max()> data;
    std::ranges::copy(private_data_of(event), data.begin());
    event.param.conn.private_data = data.data();
    loaded::rdma_ack_cm_event(original);

    // These only inform, and change no connection.
    if (event.event == RDMA_CM_EVENT_TIMEWAIT_EXIT || event.event == RDMA_CM_EVENT_ADDR_CHANGE)
        return;
    // The new Id of a request starts with its listener's context.
    static_cast<Handler*>(event.id->context)->on_event(event);
}

}  // namespace dapple::verbs::rdma_cm
