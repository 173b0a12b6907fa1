#include "dapl/objects/lmr.h"

#include <cstring>

#include "dapl/core/ia.h"

namespace dapple {
namespace {

// As on every device, letting a peer write implies letting the adapter write.
adapter::Access effective_access(adapter::Access asked) noexcept {
    constexpr adapter::Access kRemoteChange =
        adapter::Access{DAT_MEM_PRIV_REMOTE_WRITE_FLAG} | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
    return (asked & kRemoteChange) != 0 ? asked | DAT_MEM_PRIV_LOCAL_WRITE_FLAG : asked;
}

}  // namespace

Lmr::Lmr(Ia& owner, Pz& zone, const DAT_LMR_PARAM& request)
    : Pooled(owner), zone_(&zone), parameters_(request) {
    const adapter::Access access = effective_access(request.mem_priv);
    region_ = zone.domain().register_region(reinterpret_cast<void*>(request.registered_address),
                                            request.registered_size, access);
    parameters_.lmr_context = adapter::value_of(region_->local_key());
    parameters_.rmr_context = adapter::value_of(region_->remote_key());
    if (request.mem_type == DAT_MEM_TYPE_SHARED_VIRTUAL) {
        DAT_LMR_COOKIE& id = parameters_.region_desc.for_shared_memory.shared_memory_id;
        std::memcpy(shared_memory_id_, id, sizeof shared_memory_id_);
        id = &shared_memory_id_;
    }
    owner.regions.insert(region_->local_key(), *this, zone, request.registered_address,
                         request.registered_size, access);
}

Lmr::~Lmr() { ia().regions.erase(adapter::LocalKey{parameters_.lmr_context}, *this); }

}  // namespace dapple
