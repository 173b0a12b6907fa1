#include "dapl/objects/rmr.h"

#include <tuple>

#include "base/backoff.h"
#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/install.h"

namespace dapple {

using adapter::WindowScope;

Rmr::Rmr(Ia& owner, Pz& zone, WindowScope scope)
    : Pooled(owner),
      zone_(&zone),
      parameters_{.pz_handle = zone.handle(),
                  .rmr_scope = scope == WindowScope::domain ? DAT_RMR_SCOPE_PZ : DAT_RMR_SCOPE_EP,
                  .va_type = DAT_VA_TYPE_VA},
      window_(zone.domain().create_window(scope)) {}

Rmr::~Rmr() { forget_binding(); }

void Rmr::apply_invalidations(Ia& owner) noexcept {
    while (const DAT_RMR_HANDLE handle = owner.windows.take_invalidated()) {
        if (Rmr* rmr = find(handle)) rmr->forget_binding();
    }
}

void Rmr::bind(Ep& ep, Lmr* lmr, const DAT_LMR_TRIPLET& range, DAT_MEM_PRIV_FLAGS privileges,
               DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    WindowIndex::Room room(ia().windows);  // first, since a bind cannot be taken back

    const bool will_be_flushed = ep.state() == DAT_EP_STATE_DISCONNECTED;
    const adapter::RemoteKey key = ep.queue_pair().bind({
        .window = *window_,
        .region = lmr != nullptr ? &lmr->region() : nullptr,
        .address = range.virtual_address,
        .length = range.segment_length,
        .access = static_cast<adapter::Access>(privileges),
        .owner = handle(),
        .cookie = cookie.as_64,
        .flags = ep.request_flags(flags),
    });
    if (will_be_flushed) return;

    forget_binding();
    if (lmr == nullptr) return;
    lmr_ = Use(lmr);
    parameters_.lmr_triplet = range;
    parameters_.mem_priv = privileges;
    parameters_.rmr_context = adapter::value_of(key);
    room.insert(key, {handle(), range, privileges});
}

void Rmr::forget_binding() noexcept {
    if (!lmr_) return;
    ia().windows.erase(adapter::RemoteKey{parameters_.rmr_context}, handle());
    lmr_ = {};
    parameters_.lmr_triplet = {};
    parameters_.mem_priv = DAT_MEM_PRIV_NONE_FLAG;
    parameters_.rmr_context = 0;
}

namespace {

template <WindowScope kScope>
void rmr_create(DAT_PZ_HANDLE pz_handle, DAT_RMR_HANDLE* out) {
    const Locked<Pz> pz(pz_handle);
    require_argument(out != nullptr, 2);
    Ia& ia = pz->ia();
    const adapter::Capabilities& can = ia.capabilities();
    require_support(can.max_windows != 0 &&
                    (kScope == WindowScope::domain || can.queue_pair_windows));
    ia.require_room(Kind::rmr, can.max_windows, DAT_RESOURCE_MEMORY_REGION);
    *out = ia.create<Rmr>(*pz, kScope).handle();
}

void rmr_query(DAT_RMR_HANDLE handle, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* out) {
    const Locked<Rmr> rmr(handle);
    require_query(mask, DAT_RMR_FIELD_ALL, out);
    Rmr::apply_invalidations(rmr->ia());
    *out = rmr->parameters();
    out->ia_handle = rmr->ia().public_handle();
}

// DAT 1.2 names the LMR by its key alone.
Lmr& require_keyed(Ia& ia, DAT_LMR_CONTEXT key) {
    const auto* region = ia.regions.find(adapter::LocalKey{key});
    require_argument(region != nullptr && Lmr::find(region->lmr().handle()) != nullptr, 3);
    return region->lmr();
}

Lmr& require_bindable(const Rmr& rmr, DAT_LMR_HANDLE handle, const DAT_LMR_TRIPLET& range,
                      adapter::Access privileges) {
    Lmr& lmr = handle != DAT_HANDLE_NULL ? Lmr::require_in(rmr.ia(), handle)
                                         : require_keyed(rmr.ia(), range.lmr_context);
    if (lmr.zone() != rmr.zone()) throw Error(DAT_PROTECTION_VIOLATION);
    const auto* region = rmr.ia().regions.find(lmr.region().local_key());
    require_argument(range.lmr_context == lmr.parameters().lmr_context &&
                         region->covers(range.virtual_address, range.segment_length),
                     3);

    const auto grants = [&](adapter::Access remote) { return (privileges & remote) != 0; };
    if (grants(DAT_MEM_PRIV_REMOTE_READ_FLAG) && !region->allows(DAT_MEM_PRIV_LOCAL_READ_FLAG)) {
        throw Error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ);
    }
    if ((grants(DAT_MEM_PRIV_REMOTE_WRITE_FLAG) || grants(DAT_IB_MEM_PRIV_REMOTE_ATOMIC)) &&
        !region->allows(DAT_MEM_PRIV_LOCAL_WRITE_FLAG)) {
        throw Error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
    }
    return lmr;
}

// Nothing but a bind that is under way holds an RMR.
void await_other_binds(const Rmr& rmr) {
    Ia& ia = rmr.ia();
    const DAT_RMR_HANDLE handle = rmr.handle();
    for (Backoff backoff; Rmr::require(handle).in_use();) {
        const Reactor::Unlocked unlocked(ia.reactor());
        backoff.pause();
    }
}

void rmr_bind(DAT_RMR_HANDLE handle, DAT_LMR_HANDLE lmr_handle, const DAT_LMR_TRIPLET* range,
              DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep_handle,
              DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* key) {
    const Locked<Rmr> rmr(handle);
    await_other_binds(*rmr);
    Ep& ep = Ep::require_in(rmr->ia(), ep_handle);
    require_argument(range != nullptr, 3);
    require_argument((privileges & ~kAllPrivileges) == 0, 4);
    require_support(va_type == DAT_VA_TYPE_VA);
    require_argument(!ep.is_datagram(), 6);
    require_argument(are_completion_flags(flags), 8);
    const bool unbinding = range->segment_length == 0;
    require_argument(unbinding || key != nullptr, 9);
    Lmr* lmr = unbinding ? nullptr : &require_bindable(*rmr, lmr_handle, *range, privileges);
    if (!ep.takes_requests()) ep.refuse_in_this_state();
    if (ep.zone() != rmr->zone()) throw Error(DAT_PROTECTION_VIOLATION);

    // Waiting for a credit gives up the control lock, and so may ending the last binding.
    const std::tuple held{Use(&*rmr), Use(lmr)};
    const Ep::Call call(ep);
    {
        const Reactor::Unlocked unlocked(ep.ia().reactor());
        ep.queue_pair().await_credit();
    }
    Rmr::apply_invalidations(rmr->ia());
    rmr->bind(ep, lmr, *range, privileges, cookie, flags);
    store_if_wanted(key, rmr->parameters().rmr_context);
}

void rmr_free(DAT_RMR_HANDLE handle) {
    const Locked<Rmr> rmr(handle);
    await_other_binds(*rmr);
    rmr->ia().revoke_and_destroy(*rmr, rmr->window());
}

}  // namespace

void install_rmr_calls(DAT_PROVIDER& table) {
    table.rmr_create_func = kGuarded<rmr_create<WindowScope::domain>>;
    table.rmr_create_for_ep_func = kGuarded<rmr_create<WindowScope::queue_pair>>;
    table.rmr_query_func = kGuarded<rmr_query>;
    table.rmr_bind_func = kGuarded<rmr_bind>;
    table.rmr_free_func = kGuarded<rmr_free>;
}

}  // namespace dapple
