#include "dapl/objects/datagram_route.h"

#include <cstring>

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/events/event.h"

namespace dapple {

DatagramRoute::DatagramRoute(Ia& owner, DAT_EP_HANDLE ep, DAT_IB_EXT_TYPE outcome,
                             adapter::DatagramPeer peer, adapter::PrivateData data) noexcept
    : Pooled(owner), ep_(ep), outcome_(outcome), peer_(std::move(peer)), data_(data) {}

// Its handle is retired, so this waits for the last description.
DatagramRoute::~DatagramRoute() { const std::lock_guard lock(ia().datagram_routes_mutex); }

void DatagramRoute::describe(Ia& owner, DAT_HANDLE handle, DAT_EVENT& event) noexcept {
    const std::lock_guard lock(owner.datagram_routes_mutex);
    DatagramRoute* route = find(handle);
    if (route != nullptr && &route->ia() == &owner) route->fill_in(event);
}

void DatagramRoute::fill_in(DAT_EVENT& event) noexcept {
    event.event_data.connect_event_data.private_data_size = data_.size();
    event.event_data.connect_event_data.private_data = data_.data();

    DAT_IB_EXTENSION_EVENT_DATA extension{.type = outcome_, .context = {.as_ptr = handle()}};
    if (peer_.handle) {
        extension.remote_ah.ah = static_cast<ibv_ah*>(handle());
        extension.remote_ah.qpn = peer_.queue;
        std::memcpy(&extension.remote_ah.ia_addr, peer_.address.get(), sizeof(DAT_SOCK_ADDR6));
    } else {
        extension.status = DAT_IB_OP_ERR;
    }
    store_extension(event, extension);
}

void DatagramRoute::free_address(Ia& owner, const DAT_IB_ADDR_HANDLE* address) {
    require_argument(address != nullptr && resolve(*address, owner) != nullptr, 2);
    DatagramRoute& route = require(address->ah);
    std::unique_lock lock(owner.datagram_routes_mutex);
    auto freed = std::move(route.peer_.handle);
    lock.unlock();
    freed.reset();
    route.destroy_if_unused();
}

void DatagramRoute::free_context(Ia& owner, DAT_CONTEXT context) {
    DatagramRoute* route = find(context.as_ptr);
    require_argument(route != nullptr && &route->ia() == &owner && route->context_held_, 2);
    route->context_held_ = false;
    route->destroy_if_unused();
}

void DatagramRoute::free_all_of(Ia& owner, DAT_EP_HANDLE ep) noexcept {
    const Ia::Objects& routes = owner.objects(Kind::datagram_route);
    for (auto entry = routes.begin(); entry != routes.end();) {
        auto& route = static_cast<DatagramRoute&>(*(entry++)->second);
        if (route.ep_ == ep) owner.destroy(route);
    }
}

void DatagramRoute::destroy_if_unused() noexcept {
    if (!peer_.handle && !context_held_) ia().destroy(*this);
}

}  // namespace dapple
