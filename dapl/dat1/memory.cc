// LMRs and RMRs. In DAT 1.2 all addresses are virtual ones.

#include <algorithm>

#include "dapl/dat1/exports.h"
#include "dapl/dat1/segments.h"

namespace dapple::dat1 {
namespace {

DAT2_RETURN lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                       DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                       DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* local_key, DAT_RMR_CONTEXT* remote_key,
                       DAT_VLEN* size, DAT_VADDR* address) {
    return without_argument(
        7, DAT2(lmr_create)(ia, twin(type), twin(region), length, pz, twin(privileges),
                            DAT2_VA_TYPE_VA, lmr, local_key, remote_key, size, address));
}

DAT_LMR_PARAM lmr_parameters(const DAT2_LMR_PARAM& given) {
    return {.ia_handle = given.ia_handle,
            .mem_type = twin(given.mem_type),
            .region_desc = twin(given.region_desc),
            .length = given.length,
            .pz_handle = given.pz_handle,
            .mem_priv = twin(given.mem_priv),
            .lmr_context = given.lmr_context,
            .rmr_context = given.rmr_context,
            .registered_size = given.registered_size,
            .registered_address = given.registered_address};
}

DAT2_RETURN lmr_query(DAT_LMR_HANDLE lmr, unsigned, DAT_LMR_PARAM* out) {
    return query(DAT2(lmr_query), DAT2_LMR_FIELD_ALL, lmr_parameters, lmr, out);
}

// The list may be of any length, so it goes in parts.
DAT2_RETURN synchronise(decltype(dat2_lmr_sync_rdma_read)* call, DAT_IA_HANDLE ia,
                        const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
    if (segments == nullptr || count == 0) return call(ia, nullptr, count);
    DAT2_RETURN status = DAT2_SUCCESS;
    for (DAT_VLEN done = 0; done < count && status == DAT2_SUCCESS; done += kMostSegments) {
        const DAT_COUNT part = std::min<DAT_VLEN>(count - done, kMostSegments);
        status = with_segments(part, segments + done,
                               [&](DAT2_LMR_TRIPLET* local) { return call(ia, local, part); });
    }
    return status;
}

DAT2_RETURN lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
    return synchronise(DAT2(lmr_sync_rdma_read), ia, segments, count);
}

DAT2_RETURN lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
    return synchronise(DAT2(lmr_sync_rdma_write), ia, segments, count);
}

DAT_RMR_PARAM rmr_parameters(const DAT2_RMR_PARAM& given) {
    return {.ia_handle = given.ia_handle,
            .pz_handle = given.pz_handle,
            .lmr_triplet = {.lmr_context = given.lmr_triplet.lmr_context,
                            .virtual_address = given.lmr_triplet.virtual_address,
                            .segment_length = given.lmr_triplet.segment_length},
            .mem_priv = twin(given.mem_priv),
            .rmr_context = given.rmr_context};
}

DAT2_RETURN rmr_query(DAT_RMR_HANDLE rmr, unsigned, DAT_RMR_PARAM* out) {
    return query(DAT2(rmr_query), DAT2_RMR_FIELD_ALL, rmr_parameters, rmr, out);
}

// Given no LMR, Dapple takes the one that has the range's key.
DAT2_RETURN rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* given,
                     DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                     DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* key) {
    const DAT2_RETURN status = with_triplet(given, [&](const DAT2_LMR_TRIPLET* range) {
        return DAT2(rmr_bind)(rmr, DAT2_HANDLE_NULL, range, twin(privileges), DAT2_VA_TYPE_VA, ep,
                              twin(cookie), twin(flags), key);
    });
    return without_argument(2, without_argument(5, status));
}

}  // namespace
}  // namespace dapple::dat1

TRANSLATE(lmr_create, 11)
TRANSLATE(lmr_query, 3)
TRANSLATE(lmr_sync_rdma_read, 3)
TRANSLATE(lmr_sync_rdma_write, 3)
TRANSLATE(rmr_query, 3)
TRANSLATE(rmr_bind, 7)
