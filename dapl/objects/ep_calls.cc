#include "adapter/network/short_address.h"
#include "base/settings.h"
#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/install.h"

// The calls on an EP, other than posts.
namespace dapple {
namespace {

constexpr DAT_EP_PARAM_MASK kHandleFields = DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                                            DAT_EP_FIELD_REQUEST_EVD_HANDLE |
                                            DAT_EP_FIELD_CONNECT_EVD_HANDLE;

// The attributes are the argument at `position`, and the output follows them.
void create(Ia& ia, const DAT_EP_PARAM& handles, Srq* srq, const DAT_EP_ATTR* attributes,
            DAT_EP_HANDLE* out, int position) {
    const adapter::Capabilities& can = ia.capabilities();
    EpSettings settings = EpSettings::defaults(can);
    settings.srq = Use(srq);
    settings.take_handles(ia, handles, kHandleFields);
    if (attributes != nullptr) {
        settings.take_attributes(can, *attributes, DAT_EP_FIELD_EP_ATTR_ALL, position);
    }
    require_argument(out != nullptr, position + 1);
    ia.require_room(Kind::ep, can.max_queue_pairs, DAT_RESOURCE_TEP);
    *out = ia.create<Ep>(settings).handle();
}

DAT_EP_PARAM handles_of(DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd, DAT_EVD_HANDLE request_evd,
                        DAT_EVD_HANDLE connect_evd) noexcept {
    return {.pz_handle = pz,
            .recv_evd_handle = receive_evd,
            .request_evd_handle = request_evd,
            .connect_evd_handle = connect_evd};
}

void ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
               DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
               const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* out) {
    create(*Locked<Ia>(ia), handles_of(pz, receive_evd, request_evd, connect_evd), nullptr,
           attributes, out, 6);
}

void ep_create_with_srq(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                        DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
                        const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    create(*ia, handles_of(pz, receive_evd, request_evd, connect_evd), &Srq::require_in(*ia, srq),
           attributes, out, 7);
}

void ep_query(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* out) {
    const Locked<Ep> ep(handle);
    require_query(mask, DAT_EP_FIELD_ALL, out);
    *out = ep->parameters();
}

void ep_modify(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* given) {
    const Locked<Ep> ep(handle);
    require_query(mask, kHandleFields | DAT_EP_FIELD_EP_ATTR_ALL, given);
    EpSettings settings = ep->settings();
    settings.take_handles(ep->ia(), *given, mask);
    settings.take_attributes(ep->ia().capabilities(), given->ep_attr, mask, 3);
    ep->modify(settings);
}

void ep_get_status(DAT_EP_HANDLE handle, DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle,
                   DAT_BOOLEAN* requests_idle) {
    const Locked<Ep> ep(handle);
    const auto load = ep->load();
    const tagged::Channel* tags = ep->tagged_channel();
    store_if_wanted(state, ep->state());
    store_if_wanted(receives_idle, to_dat(load.receives == 0 && !(tags && tags->has_receives())));
    store_if_wanted(requests_idle, to_dat(load.requests == 0 && !(tags && tags->has_sends())));
}

void ep_recv_query(DAT_EP_HANDLE handle, DAT_COUNT* allocated, DAT_COUNT* span) {
    const auto receives = static_cast<DAT_COUNT>(Locked<Ep>(handle)->load().receives);
    store_if_wanted(allocated, receives);
    store_if_wanted(span, receives);  // messages arrive in order, so there are no gaps
}

void ep_set_watermark(DAT_EP_HANDLE handle, DAT_COUNT soft, DAT_COUNT hard) {
    const Locked<Ep> ep(handle);
    require_argument(soft >= 0 || soft == DAT_WATERMARK_INFINITE, 2);
    require_argument(hard >= 0 || hard == DAT_WATERMARK_INFINITE, 3);
    ep->set_watermarks(soft, hard);
}

SocketAddress require_peer(const sockaddr* address) {
    require_argument(address != nullptr, 2);
    const auto peer = SocketAddress::from(address);
    if (!peer) throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    return network::made_whole(*peer);
}

// The time-out is the argument at `position`, and the private data follows it.
adapter::PrivateData require_attempt(const Ep& ep, DAT_TIMEOUT timeout, DAT_COUNT size,
                                     const void* data, int position) {
    require_argument(timeout != 0, position);
    const std::uint32_t given_up = ep.settings().is_tagged() ? DAPPLE_TAG_CONNECT_BYTES : 0;
    return require_private_data(size, data, ep.ia().capabilities().max_connect_data - given_up,
                                position + 1);
}

void ep_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos,
                DAT_CONNECT_FLAGS flags) {
    const Locked<Ep> ep(handle);
    const SocketAddress peer = require_peer(address);
    const auto private_data = require_attempt(*ep, timeout, size, data, 4);
    require_support(qos == DAT_QOS_BEST_EFFORT && flags <= DAT_CONNECT_MULTIPATH_REQUESTED_FLAG);
    ep->connect(peer, qualifier, timeout, private_data);
}

void ep_common_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
                       DAT_COUNT size, DAT_PVOID data) {
    const Locked<Ep> ep(handle);
    const SocketAddress peer = require_peer(address);
    if (ep->ia().takes_by_lid(peer)) {
        throw Error(
            DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED,
            std::string("the address of a libdaploucm IA has a LID in place of a port. Give "
                        "dat_ep_common_connect an IP address, or set ") +
                settings::kUdSockets.name + "=1.");
    }
    if (peer.port() == 0) throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
    ep->connect(peer, peer.port(), timeout, require_attempt(*ep, timeout, size, data, 3));
}

void ep_dup_connect(DAT_EP_HANDLE handle, DAT_EP_HANDLE model_handle, DAT_TIMEOUT timeout,
                    DAT_COUNT size, DAT_PVOID data, DAT_QOS qos) {
    const Locked<Ep> ep(handle);
    const Ep& model = Ep::require_in(ep->ia(), model_handle);
    const auto private_data = require_attempt(*ep, timeout, size, data, 3);
    require_support(qos == DAT_QOS_BEST_EFFORT);
    ep->connect_like(model, timeout, private_data);
}

void ep_disconnect(DAT_EP_HANDLE handle, DAT_CLOSE_FLAGS flags) {
    const Locked<Ep> ep(handle);
    ep->disconnect(require_close_flags(flags));
}

void ep_reset(DAT_EP_HANDLE handle) { Locked<Ep>(handle)->reset(); }

void ep_free(DAT_EP_HANDLE handle) {
    const Locked<Ep> ep(handle);
    ep->settle();
    if (ep->in_use()) ep->refuse_in_this_state();  // by a service point or a request
    ep->ia().destroy(*ep);
}

}  // namespace

void install_ep_calls(DAT_PROVIDER& table) {
    table.ep_create_func = kGuarded<ep_create>;
    table.ep_create_with_srq_func = kGuarded<ep_create_with_srq>;
    table.ep_query_func = kGuarded<ep_query>;
    table.ep_modify_func = kGuarded<ep_modify>;
    table.ep_get_status_func = kGuarded<ep_get_status>;
    table.ep_recv_query_func = kGuarded<ep_recv_query>;
    table.ep_set_watermark_func = kGuarded<ep_set_watermark>;
    table.ep_connect_func = kGuarded<ep_connect>;
    table.ep_common_connect_func = kGuarded<ep_common_connect>;
    table.ep_dup_connect_func = kGuarded<ep_dup_connect>;
    table.ep_disconnect_func = kGuarded<ep_disconnect>;
    table.ep_reset_func = kGuarded<ep_reset>;
    table.ep_free_func = kGuarded<ep_free>;
}

}  // namespace dapple
