#include "dapl/objects/cr.h"

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/objects/install.h"

namespace dapple {

Cr::Cr(Ia& owner, const adapter::ConnectionRequest& request, DAT_CONN_QUAL qualifier,
       const std::shared_ptr<tagged::Doorway>& doorway) noexcept
    : Pooled(owner), qualifier_(qualifier), peer_(request.peer()), peer_port_(request.peer_port()) {
    const adapter::PrivateData data = request.private_data();
    const auto before_offer = request.is_datagram() ? std::nullopt : tagged::find_offer(data);
    data_ = PrivateDataCopy(before_offer.value_or(data));
    if (before_offer) offered_at_ = doorway;
}

Cr::~Cr() {
    Ep* ep = std::exchange(offered_, {}).get();
    if (ep == nullptr) return;
    if (ep->state() == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING) {
        ia().destroy(*ep);
    } else {
        ep->enter(DAT_EP_STATE_UNCONNECTED);
    }
}

void Cr::offer_reserved(Ep& ep) noexcept {
    offered_ = Use(&ep);
    ep.enter(DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
}

void Cr::offer_new_ep(bool datagram) {
    ia().require_room(Kind::ep, ia().capabilities().max_queue_pairs, DAT_RESOURCE_TEP);
    EpSettings settings = EpSettings::defaults(ia().capabilities());
    if (datagram) {
        settings.attributes.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
    }
    offered_ = Use(&ia().create<Ep>(settings));
    offered_->enter(DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
}

DAT_CR_PARAM Cr::parameters() noexcept {
    return {.remote_ia_address_ptr = peer_.get(),
            .remote_port_qual = peer_port_,
            .private_data_size = data_.size(),
            .private_data = data_.data(),
            .local_ep_handle = offered_.handle()};
}

void Cr::accept(DAT_EP_HANDLE ep_handle, adapter::PrivateData data) {
    Ep& ep = Ep::require_in(ia(), ep_handle != DAT_HANDLE_NULL ? ep_handle : offered_.handle());
    if (offered_ && offered_.get() != &ep) throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    require_argument(ep.is_datagram() == request_->is_datagram(), 2);
    if (!offered_ && !ep.is_free_to_connect()) ep.refuse_in_this_state();
    require_argument(!ep.settings().is_tagged() || data.size() + DAPPLE_TAG_ACCEPT_BYTES <=
                                                       ia().capabilities().max_accept_data,
                     3);

    ep.accept(*request_, qualifier_, offered_at_, data);
    offered_ = {};
    ia().counters.add(DCNT_IA_SP_CR_ACCEPTED);
    ia().destroy(*this);
}

void Cr::reject(adapter::PrivateData data) noexcept {
    request_->reject(data);
    ia().counters.add(DCNT_IA_SP_CR_REJECTED);
    ia().destroy(*this);
}

namespace {

void cr_query(DAT_CR_HANDLE handle, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* out) {
    const Locked<Cr> cr(handle);
    require_query(mask, DAT_CR_FIELD_ALL, out);
    *out = cr->parameters();
}

void cr_accept(DAT_CR_HANDLE handle, DAT_EP_HANDLE ep, DAT_COUNT size, DAT_PVOID data) {
    const Locked<Cr> cr(handle);
    cr->accept(ep, require_private_data(size, data, cr->ia().capabilities().max_accept_data, 3));
}

void cr_reject(DAT_CR_HANDLE handle, DAT_COUNT size, DAT_PVOID data) {
    const Locked<Cr> cr(handle);
    cr->reject(require_private_data(size, data, cr->ia().capabilities().max_reject_data, 2));
}

}  // namespace

void install_cr_calls(DAT_PROVIDER& table) {
    table.cr_query_func = kGuarded<cr_query>;
    table.cr_accept_func = kGuarded<cr_accept>;
    table.cr_reject_func = kGuarded<cr_reject>;
}

}  // namespace dapple
