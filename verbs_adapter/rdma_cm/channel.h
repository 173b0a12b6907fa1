#pragma once

#include <list>
#include <memory>

#include "adapter/network/port_plan.h"
#include "adapter/queues.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/rdma_core/librdmacm.h"

namespace dapple::verbs::rdma_cm {

class Handler {
public:
    // `event` is a copy that is already acknowledged, so the handler may destroy its Id or itself.
    virtual void on_event(const rdma_cm_event& event) noexcept = 0;

protected:
    ~Handler() = default;
};

struct DestroyId {
    void operator()(rdma_cm_id* id) const noexcept { loaded::rdma_destroy_id(id); }
};

// Its context is the Handler of its events.
using Id = std::unique_ptr<rdma_cm_id, DestroyId>;

inline Id handled_by(Handler& handler, Id id) noexcept {
    id->context = &handler;
    return id;
}

// Valid for as long as the event.
adapter::PrivateData private_data_of(const rdma_cm_event& event) noexcept;

// One IA's connection events.
class Channel : NonMovable {
public:
    explicit Channel(Device& device);
    ~Channel();

    Device& device() const noexcept { return device_; }

    // Only iWARP's ports are TCP's, which a firewall may confine.
    const network::PortPlan& ports() const noexcept { return ports_; }

    Id create_id(rdma_port_space space, Handler* handler);

    // Keeps an Id that nobody wants until its next event, and `queue_pair` until just after.
    void linger(Id id, std::shared_ptr<ibv_qp> queue_pair = nullptr) noexcept;

private:
    class Lingerer;
    struct DestroyChannel {
        void operator()(rdma_event_channel* channel) const noexcept {
            loaded::rdma_destroy_event_channel(channel);
        }
    };

    void deliver_event() noexcept;

    Device& device_;
    const network::PortPlan ports_;
    std::unique_ptr<rdma_event_channel, DestroyChannel> events_;
    Uninherited uninherited_{events_->fd};  // closing it is what ends a dead process's connections
    std::list<Lingerer> lingerers_;
    Watch watch_;
};

}  // namespace dapple::verbs::rdma_cm
