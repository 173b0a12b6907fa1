#include "verbs_adapter/device/device.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/byte_order.h"
#include "base/quoting.h"
#include "verbs_adapter/diagnosis/sysfs.h"

namespace dapple::verbs {
namespace {

Owned<ibv_context> open_device(const std::string& name) {
    const Owned<ibv_device*> list(loaded::ibv_get_device_list(nullptr));
    std::string problem = "libibverbs has no driver for it. Install ibverbs-providers.";
    for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
        if (name != loaded::ibv_get_device_name(*device)) continue;
        if (Owned<ibv_context> context{loaded::ibv_open_device(*device)}) return context;
        problem = std::generic_category().message(errno) +
                  ". Check the permissions in /dev/infiniband, 'ulimit -l' and 'ulimit -n'.";
    }
    throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE,
                "cannot open RDMA device " + quoted_text(name) + ": " + problem);
}

ibv_device_attr limits_of(ibv_context* context) {
    ibv_device_attr limits{};
    if (const int error = loaded::ibv_query_device(context, &limits)) {
        throw std::system_error(error, std::generic_category(), "ibv_query_device");
    }
    return limits;
}

void tell(void* context, ibv_event_type event) noexcept {
    if (context != nullptr) static_cast<AsyncTarget*>(context)->on_async_event(event);
}

}  // namespace

int without_blocking(int fd) {
    checked(::fcntl(fd, F_SETFL, checked(::fcntl(fd, F_GETFL), "fcntl") | O_NONBLOCK), "fcntl");
    return fd;
}

Device::Device(Port port, Reactor& reactor, adapter::AdapterObserver& observer)
    : port_(std::move(port)),
      reactor_(reactor),
      observer_(observer),
      context_(open_device(port_.device)),
      channel_(owned(loaded::ibv_create_comp_channel(context()), "ibv_create_comp_channel",
                     DAT_RESOURCE_DEVICE)),
      limits_(limits_of(context())),
      driver_(driver_of(limits_.vendor_id, sysfs::bus_driver({port_.device, port_.number}))) {
    disclaim_missing_windows();
    async_watch_.emplace(reactor, without_blocking(context_->async_fd),
                         [this] { deliver_async_events(); });
    channel_watch_.emplace(reactor, without_blocking(channel_->fd),
                           [this] { deliver_notification(); });
}

// The flags are the kernel driver's, and its library may have no windows.
void Device::disclaim_missing_windows() {
    if ((limits_.device_cap_flags & IBV_DEVICE_MEM_WINDOW) == 0) return;
    const auto domain =
        owned(loaded::ibv_alloc_pd(context()), "ibv_alloc_pd", DAT_RESOURCE_PROTECTION_DOMAIN);
    const auto lacks = [&](ibv_mw_type type) {
        errno = 0;
        return !Owned<ibv_mw>(::ibv_alloc_mw(domain.get(), type)) && !is_shortage(errno);
    };
    if (lacks(IBV_MW_TYPE_1)) limits_.device_cap_flags &= ~IBV_DEVICE_MEM_WINDOW;
    if (lacks(IBV_MW_TYPE_2)) {
        limits_.device_cap_flags &=
            ~(IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
    }
}

// Each work queue's completions must fit in one hardware CQ.
std::uint32_t Device::most_hardware_depth() const noexcept {
    return std::max(std::min(limits_.max_qp_wr, limits_.max_cqe) - int{kSpareEntries}, 1);
}

// The exported function leaves out the newer fields, so it serves only a library that has no more.
ibv_port_attr Device::query_port() const {
    ibv_port_attr port{};
    const verbs_context* extended = verbs_get_ctx_op(context(), query_port);
    const int error = extended != nullptr
                          ? extended->query_port(context(), port_.number, &port, sizeof port)
                          : loaded::ibv_query_port(context(), port_.number,
                                                   reinterpret_cast<_compat_ibv_port_attr*>(&port));
    if (error != 0) throw std::system_error(error, std::generic_category(), "ibv_query_port");
    return port;
}

// An empty entry reads as zeros, or on InfiniBand as the subnet's prefix alone.
std::optional<ibv_gid> Device::gid_at(int index) const {
    ibv_gid gid{};
    errno = 0;
    if (loaded::ibv_query_gid(context(), port_.number, index, &gid) != 0) {
        throw_if_shortage("ibv_query_gid");
        return std::nullopt;
    }
    return gid.global.interface_id != 0 ? std::optional(gid) : std::nullopt;
}

// libibverbs tells only from release 32.
bool Device::is_roce_v2(int gid_index) const {
    return sysfs::is_roce_v2({port_.device, port_.number}, gid_index);
}

std::optional<std::uint16_t> Device::pkey_index(std::uint16_t pkey) const {
    const std::uint16_t entries = query_port().pkey_tbl_len;
    for (std::uint16_t index = 0; index < entries; ++index) {
        __be16 entry = 0;
        errno = 0;
        if (loaded::ibv_query_pkey(context(), port_.number, index, &entry) != 0) {
            throw_if_shortage("ibv_query_pkey");
        } else if (entry == BigEndian(pkey).raw()) {
            return index;
        }
    }
    return std::nullopt;
}

std::uint8_t Device::usable_mtu(const ibv_port_attr& port) const noexcept {
    return std::min<std::uint8_t>(port.active_mtu, site_.mtu.value_or(port.active_mtu));
}

// No query gives the limit on inline data, so it is found by trial and remembered.
Owned<ibv_qp> Device::create_queue_pair(ibv_pd& domain, ibv_qp_init_attr& attributes) {
    constexpr std::uint32_t kStep = 32;
    const ibv_qp_cap wanted = attributes.cap;
    for (std::uint32_t bytes = inline_bytes_;; bytes -= std::min(bytes, kStep)) {
        attributes.cap = wanted;
        attributes.cap.max_inline_data = bytes;
        errno = EINVAL;  // some drivers refuse a size without setting it
        if (Owned<ibv_qp> queue_pair{loaded::ibv_create_qp(&domain, &attributes)}) {
            inline_bytes_ = bytes;
            // A driver may grant more than it was asked for.
            std::uint32_t& granted = attributes.cap.max_inline_data;
            if (site_.inline_bytes) granted = std::min(granted, bytes);
            return queue_pair;
        }
        if (bytes == 0 || errno != EINVAL)
            throw_creation_failure("ibv_create_qp", DAT_RESOURCE_TEP);
    }
}

void Device::deliver_async_events() noexcept {
    ibv_async_event event{};
    while (loaded::ibv_get_async_event(context(), &event) == 0) {
        loaded::ibv_ack_async_event(&event);
        switch (event.event_type) {
            case IBV_EVENT_QP_FATAL:
            case IBV_EVENT_QP_REQ_ERR:
            case IBV_EVENT_QP_ACCESS_ERR:
            case IBV_EVENT_QP_LAST_WQE_REACHED:
                tell(event.element.qp->qp_context, event.event_type);
                break;
            case IBV_EVENT_SRQ_ERR:
                tell(event.element.srq->srq_context, event.event_type);
                break;
            case IBV_EVENT_PORT_ERR:
            case IBV_EVENT_LID_CHANGE:
                if (event.element.port_num != port_.number) break;
                [[fallthrough]];
            case IBV_EVENT_DEVICE_FATAL:
                observer_.on_device_event(DAT_ASYNC_ERROR_IA_CATASTROPHIC);
                break;
            case IBV_EVENT_CQ_ERR:
                observer_.on_device_event(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR);
                break;
            default:  // good news and housekeeping, for which DAT has no event
                break;
        }
    }
    if (errno != EAGAIN) async_watch_.reset();
}

// One a turn: a busy queue that is armed again each time must not keep the control lock.
void Device::deliver_notification() noexcept {
    ibv_cq* queue = nullptr;
    void* target = nullptr;
    if (loaded::ibv_get_cq_event(channel(), &queue, &target) != 0) {
        if (errno != EAGAIN) channel_watch_.reset();
        return;
    }
    loaded::ibv_ack_cq_events(queue, 1);
    if (target != nullptr) static_cast<NotificationTarget*>(target)->on_notification(*queue);
}

}  // namespace dapple::verbs
