#include "dapl/objects/pz.h"

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/objects/install.h"

namespace dapple {

Pz::Pz(Ia& owner) : Pooled(owner), domain_(owner.transport().create_domain()) {}

namespace {

void pz_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE* out) {
    const Locked<Ia> ia(ia_handle);
    require_argument(out != nullptr, 2);
    ia->require_room(Kind::pz, ia->capabilities().max_domains, DAT_RESOURCE_PROTECTION_DOMAIN);
    *out = ia->create<Pz>().handle();
}

void pz_query(DAT_PZ_HANDLE handle, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* out) {
    const Locked<Pz> pz(handle);
    require_query(mask, DAT_PZ_FIELD_ALL, out);
    out->ia_handle = pz->ia().public_handle();
}

void pz_free(DAT_PZ_HANDLE handle) {
    const Locked<Pz> pz(handle);
    if (pz->in_use()) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_PZ_IN_USE);
    pz->ia().destroy(*pz);
}

}  // namespace

void install_pz_calls(DAT_PROVIDER& table) {
    table.pz_create_func = kGuarded<pz_create>;
    table.pz_query_func = kGuarded<pz_query>;
    table.pz_free_func = kGuarded<pz_free>;
}

}  // namespace dapple
