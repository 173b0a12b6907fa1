#include "dapl/objects/sp.h"

#include <cinttypes>

#include "adapter/network/short_address.h"
#include "base/log.h"
#include "dapl/core/calls.h"
#include "dapl/core/connection_log.h"
#include "dapl/core/ia.h"
#include "dapl/objects/cr.h"
#include "dapl/objects/install.h"

namespace dapple {

Sp::Sp(Ia& owner, const Settings& settings)
    : Pooled(owner, settings.kind),
      evd_(settings.evd),
      reserved_(settings.reserved),
      reserved_handle_(reserved_.handle()),
      flags_(settings.flags),
      comm_(settings.comm),
      doorway_(tagged::Doorway::open(
          owner, settings.qualifier ? port_of(*settings.qualifier, owner.capabilities()) : 0,
          *this)),
      qualifier_(settings.qualifier.value_or(doorway_->port())),
      address_(settings.address.with_port(doorway_->port())) {
    if (reserved_) reserved_->enter(DAT_EP_STATE_RESERVED);
    owner.counters.add(DCNT_IA_CM_LISTEN);
    log_at(LogLevel::debug, "listening on qualifier %" PRIu64 ", port %d", qualifier_,
           doorway_->port());
}

Sp::~Sp() {
    doorway_->disown();
    if (reserved_) reserved_->enter(DAT_EP_STATE_UNCONNECTED);
}

Sp* Sp::listening_on(const Ia& owner, DAT_CONN_QUAL qualifier) noexcept {
    for (const Kind kind : {Kind::psp, Kind::rsp, Kind::csp}) {
        for (const auto& [key, object] : owner.objects(kind)) {
            auto* sp = static_cast<Sp*>(object.get());
            if (sp->qualifier_ == qualifier && !sp->is_spent()) return sp;
        }
    }
    return nullptr;
}

DAT_PSP_PARAM Sp::public_parameters() const noexcept {
    return {ia().public_handle(), qualifier_, evd_.handle(), flags_};
}

DAT_RSP_PARAM Sp::reserved_parameters() const noexcept {
    return {ia().public_handle(), qualifier_, evd_.handle(), reserved_handle_};
}

DAT_CSP_PARAM Sp::common_parameters() noexcept {
    return {ia().public_handle(), &comm_, address_.get(), evd_.handle()};
}

void Sp::admit(std::unique_ptr<adapter::ConnectionRequest>& request,
               const std::shared_ptr<tagged::Doorway>& doorway) {
    const bool datagram = request->is_datagram();
    evd_->make_room();
    Cr& cr = ia().create<Cr>(*request, qualifier_, doorway);
    if (reserved_) {
        cr.offer_reserved(*std::exchange(reserved_, {}).get());
    } else if (flags_ == DAT_PSP_PROVIDER_FLAG) {
        try {
            cr.offer_new_ep(datagram);
        } catch (...) {
            ia().destroy(cr);
            throw;
        }
    }
    cr.take(std::move(request));
    ia().counters.add(DCNT_IA_SP_CR);
    evd_->deliver({.number = datagram ? std::uint32_t{DAT_IB_UD_CONNECTION_REQUEST_EVENT}
                                      : std::uint32_t{DAT_CONNECTION_REQUEST_EVENT},
                   .subject = handle(),
                   .attachment = cr.handle()});
}

void Sp::on_request(std::unique_ptr<adapter::ConnectionRequest> request) noexcept try {
    log_request(request->peer(), qualifier_);
    if (!is_spent()) admit(request, doorway_);
} catch (const std::exception& error) {
    log_problem("a connection request was refused for want of resources: %s", error.what());
}

namespace {

Evd* require_request_evd(const Ia& ia, DAT_EVD_HANDLE handle) {
    Evd* evd = Evd::null_or_require_for(ia, handle, DAT_EVD_CR_FLAG, DAT_INVALID_HANDLE_EVD_CR);
    if (evd == nullptr) throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_CR);
    return evd;
}

Sp& create_public(Ia& ia, std::optional<DAT_CONN_QUAL> qualifier, DAT_EVD_HANDLE evd_handle,
                  DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* out) {
    Evd* evd = require_request_evd(ia, evd_handle);
    require_argument(flags == DAT_PSP_CONSUMER_FLAG || flags == DAT_PSP_PROVIDER_FLAG, 4);
    require_argument(out != nullptr, 5);
    Sp& sp = ia.create<Sp>(Sp::Settings{Kind::psp, qualifier, evd, flags});
    *out = sp.handle();
    return sp;
}

void psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                DAT_PSP_HANDLE* out) {
    create_public(*Locked<Ia>(ia), qualifier, evd, flags, out);
}

void psp_create_any(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                    DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    require_argument(qualifier != nullptr, 2);
    *qualifier = create_public(*ia, std::nullopt, evd, flags, out).qualifier();
    ia->counters.add(DCNT_IA_PSP_CREATE_ANY);
}

void rsp_create(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep_handle,
                DAT_EVD_HANDLE evd_handle, DAT_RSP_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    Ep& ep = Ep::require_in(*ia, ep_handle);
    Evd* evd = require_request_evd(*ia, evd_handle);
    require_argument(out != nullptr, 5);
    if (ep.state() != DAT_EP_STATE_UNCONNECTED) ep.refuse_in_this_state();
    *out = ia->create<Sp>(Sp::Settings{Kind::rsp, qualifier, evd, {}, &ep}).handle();
}

void csp_create(DAT_IA_HANDLE ia_handle, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                DAT_EVD_HANDLE evd_handle, DAT_CSP_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    require_argument(comm != nullptr, 2);
    require_argument(address != nullptr, 3);
    Evd* evd = require_request_evd(*ia, evd_handle);
    require_argument(out != nullptr, 5);
    if ((comm->domain != AF_INET && comm->domain != AF_INET6) ||
        (comm->type != SOCK_STREAM && comm->type != SOCK_SEQPACKET)) {
        throw Error(DAT_COMM_NOT_SUPPORTED);
    }
    const auto local = SocketAddress::from(address);
    if (!local || !(ia->is_own_by_lid(*local) || network::made_whole(*local).is_local())) {
        throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    }

    Sp::Settings settings{.kind = Kind::csp, .evd = evd, .comm = *comm, .address = *local};
    if (local->port() != 0) settings.qualifier = local->port();
    try {
        *out = ia->create<Sp>(settings).handle();
    } catch (const Error& error) {
        if (DAT_GET_TYPE(error.status()) != DAT_CONN_QUAL_IN_USE) throw;
        throw Error(DAT_PORT_IN_USE, DAT_NO_SUBTYPE, error.what());
    }
}

void psp_query(DAT_PSP_HANDLE handle, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* out) {
    const Locked<Sp> sp(handle, Kind::psp);
    require_query(mask, DAT_PSP_FIELD_ALL, out);
    *out = sp->public_parameters();
}

void rsp_query(DAT_RSP_HANDLE handle, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* out) {
    const Locked<Sp> sp(handle, Kind::rsp);
    require_query(mask, DAT_RSP_FIELD_ALL, out);
    *out = sp->reserved_parameters();
}

void csp_query(DAT_CSP_HANDLE handle, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* out) {
    const Locked<Sp> sp(handle, Kind::csp);
    require_query(mask, DAT_CSP_FIELD_ALL, out);
    *out = sp->common_parameters();
}

void cr_handoff(DAT_CR_HANDLE handle, DAT_CONN_QUAL qualifier) {
    const Locked<Cr> cr(handle);
    Sp* sp = Sp::listening_on(cr->ia(), qualifier);
    require_argument(sp != nullptr, 2);
    sp->admit(cr->request(), cr->offered_at());
    cr->ia().destroy(*cr);
}

template <Kind kKind>
void sp_free(DAT_HANDLE handle) {
    const Locked<Sp> sp(handle, kKind);
    sp->ia().destroy(*sp);
}

}  // namespace

void install_sp_calls(DAT_PROVIDER& table) {
    table.psp_create_func = kGuarded<psp_create>;
    table.psp_create_any_func = kGuarded<psp_create_any>;
    table.psp_query_func = kGuarded<psp_query>;
    table.psp_free_func = kGuarded<sp_free<Kind::psp>>;
    table.rsp_create_func = kGuarded<rsp_create>;
    table.rsp_query_func = kGuarded<rsp_query>;
    table.rsp_free_func = kGuarded<sp_free<Kind::rsp>>;
    table.csp_create_func = kGuarded<csp_create>;
    table.csp_query_func = kGuarded<csp_query>;
    table.csp_free_func = kGuarded<sp_free<Kind::csp>>;
    table.cr_handoff_func = kGuarded<cr_handoff>;
}

}  // namespace dapple
