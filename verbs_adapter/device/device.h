#pragma once

#include <infiniband/verbs.h>

#include <optional>
#include <set>

#include "adapter/adapter.h"
#include "verbs_adapter/device/cached_paths.h"
#include "verbs_adapter/device/drivers.h"
#include "verbs_adapter/device/handles.h"
#include "verbs_adapter/device/ports.h"
#include "verbs_adapter/device/site_settings.h"

namespace dapple::verbs {

// The context of a hardware queue pair or shared queue, which may also be null.
class AsyncTarget {
public:
    // May come from inside any close, so it only takes note and defers the rest.
    virtual void on_async_event(ibv_event_type event) noexcept = 0;

protected:
    ~AsyncTarget() = default;
};

// The context of a hardware completion queue, which may also be null.
class NotificationTarget {
public:
    virtual void on_notification(const ibv_cq& queue) noexcept = 0;

protected:
    ~NotificationTarget() = default;
};

// A datagram queue pair whose driver sends late.
class LateSender {
public:
    // Waits briefly for what has been posted to leave.
    virtual void finish_sends() noexcept = 0;

protected:
    ~LateSender() = default;
};

// As an SR-IOV function does, since it shares its LID with others.
inline bool requires_grh(const ibv_port_attr& port) noexcept {
    return (port.flags & IBV_QPF_GRH_REQUIRED) != 0;
}

// An open port, and the delivery of its events.
//
// Each IA opens the device for itself and does not use librdmacm's context, which the whole process
// shares. So every IA hears of the port, and none reads another's events. An event is acknowledged
// before it is delivered, so that destroying an object never waits for one.
class Device : NonMovable {
public:
    // Held while a peer may be connected. Make and destroy it under the control lock.
    class OpenConnection : NonMovable {
    public:
        explicit OpenConnection(Device& device) noexcept : count_(device.open_connections_) {
            ++count_;
        }
        ~OpenConnection() { --count_; }

    private:
        std::size_t& count_;
    };

    Device(Port port, Reactor& reactor, adapter::AdapterObserver& observer);

    const Port& port() const noexcept { return port_; }
    const ibv_device_attr& limits() const noexcept { return limits_; }
    const Driver& driver() const noexcept { return driver_; }
    bool is_iwarp() const noexcept {
        return context_->device->transport_type == IBV_TRANSPORT_IWARP;
    }

    // How many more entries than its hardware depth a send queue may need.
    static constexpr std::uint32_t kSpareEntries = 17;
    // How much of a work queue the device can hold. The rest waits in software.
    std::uint32_t most_hardware_depth() const noexcept;

    const SiteSettings& site() const noexcept { return site_; }
    CachedPaths& paths() noexcept { return paths_; }

    ibv_port_attr query_port() const;
    // Empty if that entry of the port's table is.
    std::optional<ibv_gid> gid_at(int index) const;
    bool is_roce_v2(int gid_index) const;
    // Where the port's table has exactly this P_Key, which is in host order.
    std::optional<std::uint16_t> pkey_index(std::uint16_t pkey) const;
    // The port's MTU, or the site's if that is smaller, as an ibv_mtu.
    std::uint8_t usable_mtu(const ibv_port_attr& port) const noexcept;

    // Whether packets are to have a global route header on InfiniBand.
    bool wants_grh(const ibv_port_attr& port) const noexcept {
        return requires_grh(port) || site_.global_routing;
    }

    // This needs the control lock.
    bool may_write_after_deregistration() const noexcept {
        return driver_.writes_after_deregistration && open_connections_ != 0;
    }

    // This needs the control lock.
    std::set<LateSender*>& late_senders() noexcept { return late_senders_; }

    ibv_context* context() const noexcept { return context_.get(); }
    ibv_comp_channel* channel() const noexcept { return channel_.get(); }
    Reactor& reactor() const noexcept { return reactor_; }

    // Creates a queue pair that takes as much inline data as is useful and the device allows.
    Owned<ibv_qp> create_queue_pair(ibv_pd& domain, ibv_qp_init_attr& attributes);

    // For a caller that must know of faults now, ahead of the service thread.
    void deliver_async_events() noexcept;

private:
    void disclaim_missing_windows();
    void deliver_notification() noexcept;

    const Port port_;
    const SiteSettings site_ = SiteSettings::from_environment();
    Reactor& reactor_;
    CachedPaths paths_{CachedPaths::shared_finder(), reactor_, site_.print_counters};
    adapter::AdapterObserver& observer_;
    Owned<ibv_context> context_;
    Owned<ibv_comp_channel> channel_;
    ibv_device_attr limits_;
    const Driver& driver_;
    std::uint32_t inline_bytes_ = site_.inline_bytes.value_or(driver_.inline_bytes);
    std::size_t open_connections_ = 0;
    std::set<LateSender*> late_senders_;
    // Dropped when the device goes away, since the descriptors then stay readable.
    std::optional<Watch> async_watch_;
    std::optional<Watch> channel_watch_;
};

// Makes reads of a library's event descriptor fail with EAGAIN, and returns it.
int without_blocking(int fd);

}  // namespace dapple::verbs
