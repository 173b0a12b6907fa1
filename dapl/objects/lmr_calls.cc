#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/objects/install.h"
#include "dapl/objects/lmr.h"
#include "dapl/objects/rmr.h"

// The calls on an LMR.
namespace dapple {
namespace {

void resolve_range(Ia& ia, DAT_LMR_PARAM& request) {
    const DAT_REGION_DESCRIPTION& where = request.region_desc;
    request.registered_size = request.length;
    switch (request.mem_type) {
        case DAT_MEM_TYPE_VIRTUAL:
            request.registered_address = reinterpret_cast<DAT_VADDR>(where.for_va);
            break;
        case DAT_MEM_TYPE_SHARED_VIRTUAL:
            require_argument(where.for_shared_memory.shared_memory_id != nullptr, 3);
            request.registered_address =
                reinterpret_cast<DAT_VADDR>(where.for_shared_memory.virtual_address);
            break;
        case DAT_MEM_TYPE_LMR: {
            const DAT_LMR_PARAM& original = Lmr::require_in(ia, where.for_lmr_handle).parameters();
            request.registered_address = original.registered_address;
            request.length = request.registered_size = original.registered_size;
            break;
        }
        default:
            throw Error(DAT_INVALID_PARAMETER, argument(2));
    }

    const DAT_VADDR address = request.registered_address;
    const DAT_VLEN size = request.registered_size;
    if (size == 0) throw Error(DAT_LENGTH_ERROR);
    require_argument(address != 0, 3);
    require_argument(address + size > address, 4);
    if (size > ia.capabilities().max_region_bytes) {
        throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY_REGION);
    }
}

void lmr_create(DAT_IA_HANDLE ia_handle, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION where,
                DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                DAT_VA_TYPE va_type, DAT_LMR_HANDLE* out, DAT_LMR_CONTEXT* local_key,
                DAT_RMR_CONTEXT* remote_key, DAT_VLEN* size, DAT_VADDR* address) {
    const Locked<Ia> ia(ia_handle);
    Pz& zone = Pz::require_in(*ia, pz);
    require_argument((privileges & ~kAllPrivileges) == 0, 6);
    require_support(va_type == DAT_VA_TYPE_VA);
    require_argument(out != nullptr, 8);
    DAT_LMR_PARAM request{.mem_type = type,
                          .region_desc = where,
                          .length = length,
                          .pz_handle = pz,
                          .mem_priv = privileges,
                          .va_type = va_type};
    resolve_range(*ia, request);
    ia->require_room(Kind::lmr, ia->capabilities().max_regions, DAT_RESOURCE_MEMORY_REGION);

    const Lmr& lmr = ia->create<Lmr>(zone, request);
    *out = lmr.handle();
    store_if_wanted(local_key, lmr.parameters().lmr_context);
    store_if_wanted(remote_key, lmr.parameters().rmr_context);
    store_if_wanted(size, request.registered_size);
    store_if_wanted(address, request.registered_address);
}

void lmr_query(DAT_LMR_HANDLE handle, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* out) {
    const Locked<Lmr> lmr(handle);
    require_query(mask, DAT_LMR_FIELD_ALL, out);
    *out = lmr->parameters();
    out->ia_handle = lmr->ia().public_handle();
}

void lmr_free(DAT_LMR_HANDLE handle) {
    const Locked<Lmr> lmr(handle);
    Rmr::apply_invalidations(lmr->ia());
    if (lmr->in_use()) throw Error(DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE);
    Ia& ia = lmr->ia();
    ia.revoke_and_destroy(*lmr, lmr->region());
    ia.copy_fence.pass();
}

// Every adapter is coherent with the processor's caches, so only the arguments need checking.
void lmr_sync(DAT_IA_HANDLE ia_handle, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
    const Locked<Ia> ia(ia_handle);
    require_argument(count == 0 || segments != nullptr, 2);
    for (const DAT_LMR_TRIPLET& segment : std::span(segments, count)) {
        const auto* region = ia->regions.find(adapter::LocalKey{segment.lmr_context});
        require_argument(
            region != nullptr && region->covers(segment.virtual_address, segment.segment_length),
            2);
    }
}

}  // namespace

void install_lmr_calls(DAT_PROVIDER& table) {
    table.lmr_create_func = kGuarded<lmr_create>;
    table.lmr_query_func = kGuarded<lmr_query>;
    table.lmr_free_func = kGuarded<lmr_free>;
    table.lmr_sync_rdma_read_func = kGuarded<lmr_sync>;
    table.lmr_sync_rdma_write_func = kGuarded<lmr_sync>;
}

}  // namespace dapple
