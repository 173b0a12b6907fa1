#include "verbs_adapter/rdma_cm/dialer.h"

#include <algorithm>
#include <utility>

#include "verbs_adapter/rdma_cm/cached_route.h"

namespace dapple::verbs::rdma_cm {

Dialer::Dialer(Channel& channel, rdma_port_space space, const SocketAddress& peer)
    : channel_(channel),
      peer_(channel.device().port().resolve(peer)),
      space_(space),
      port_(channel.ports().port_for(peer.port())),
      address_retries_(channel.device().site().address.retries),
      route_retries_(channel.device().site().route.retries),
      timer_(channel.device().reactor(), [this] { on_timer(); }) {
    diagnosis_.port = port_;
    const auto& own = channel.device().port().addresses;
    // Naming the source keeps the connection on the IA's own port, whatever the routes say.
    const auto source = std::ranges::find(own, peer_.family(), &SocketAddress::family);
    if (source != own.end()) source_ = *source;
}

void Dialer::dial() {
    const SiteSettings& site = channel_.device().site();
    id_ = channel_.create_id(space_, this);
    if (auto service = site.type_of_service) {
        checked(loaded::rdma_set_option(id_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*service,
                                        sizeof *service),
                "rdma_set_option");
    }
    if (!source_ ||
        loaded::rdma_resolve_addr(id_.get(), source_->get(), peer_.with_port(port_).get(),
                                  site.address.milliseconds) != 0) {
        diagnosis_.detail = source_ ? errno : EAFNOSUPPORT;
        diagnosis_.cause = is_shortage(diagnosis_.detail) ? adapter::Cause::local_failure
                                                          : adapter::Cause::no_route;
        is_unreachable_ = true;
        timer_.start({});
    }
}

void Dialer::fail(DAT_EVENT_NUMBER event, adapter::Cause cause, int detail) noexcept {
    diagnosis_.cause = cause;
    diagnosis_.detail = detail;
    give_up(event);
}

void Dialer::redial(adapter::Cause cause) noexcept {
    diagnosis_.cause = cause;
    port_ = channel_.ports().next_to_call(diagnosis_.port, port_);
    const auto pause = redial_.next_pause();
    if (!pause) return give_up(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    id_.reset();
    timer_.start(*pause);
}

void Dialer::on_timer() noexcept {
    try {
        if (!is_unreachable_) return dial();
    } catch (const std::exception& error) {
        diagnosis_.blame_this_process(error);
        is_unreachable_ = true;
    }
    give_up(DAT_CONNECTION_EVENT_UNREACHABLE);
}

void Dialer::resolve_route() {
    // The host has answered for its address.
    if (diagnosis_.cause == adapter::Cause::no_answer)
        diagnosis_.cause = adapter::Cause::unanswered;
    Device& device = channel_.device();
    unproven_route_ = set_cached_route(*id_, device);
    if (unproven_route_) return;
    checked(loaded::rdma_resolve_route(id_.get(), device.site().route.milliseconds),
            "rdma_resolve_route");
}

void Dialer::retry_resolving(const rdma_cm_event& failure) {
    const bool is_route = failure.event == RDMA_CM_EVENT_ROUTE_ERROR;
    unsigned& retries = is_route ? route_retries_ : address_retries_;
    if (failure.status != -ETIMEDOUT || retries-- == 0) {
        return fail(DAT_CONNECTION_EVENT_UNREACHABLE,
                    is_route ? adapter::Cause::no_path : adapter::Cause::no_route, -failure.status);
    }
    dial();
}

// Whether `event` has made us start again without the cached route.
bool Dialer::falls_back(const rdma_cm_event& event) {
    if (!unproven_route_ || event.event == RDMA_CM_EVENT_ROUTE_RESOLVED) return false;
    const PathEnds ends = *std::exchange(unproven_route_, std::nullopt);
    if (!may_blame_route(event)) return false;
    channel_.device().paths().discard(ends, "a connection over it failed");
    dial();
    return true;
}

void Dialer::on_event(const rdma_cm_event& event) noexcept {
    try {
        if (falls_back(event)) return;
        switch (event.event) {
            case RDMA_CM_EVENT_ADDR_RESOLVED:
                return resolve_route();
            case RDMA_CM_EVENT_ROUTE_RESOLVED:
                return on_route();
            case RDMA_CM_EVENT_ADDR_ERROR:
            case RDMA_CM_EVENT_ROUTE_ERROR:
                return retry_resolving(event);
            default:
                return on_reply(event);
        }
    } catch (const std::exception& error) {
        diagnosis_.blame_this_process(error);
        give_up(DAT_CONNECTION_EVENT_UNREACHABLE);
    }
}

}  // namespace dapple::verbs::rdma_cm
