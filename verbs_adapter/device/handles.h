#pragma once

#include <memory>

#include "adapter/error.h"
#include "verbs_adapter/rdma_core/libibverbs.h"

// Ownership of libibverbs' objects.
//
// The device refuses to destroy an object that another was made from, and a hardware queue pair can
// outlive the adapter's own (see ~ActiveConnection). So what it is made from is shared.
namespace dapple::verbs {

struct Destroy {
    void operator()(ibv_device** list) const noexcept { loaded::ibv_free_device_list(list); }
    void operator()(ibv_context* context) const noexcept { loaded::ibv_close_device(context); }
    void operator()(ibv_comp_channel* channel) const noexcept {
        loaded::ibv_destroy_comp_channel(channel);
    }
    void operator()(ibv_pd* domain) const noexcept { loaded::ibv_dealloc_pd(domain); }
    void operator()(ibv_mr* region) const noexcept { loaded::ibv_dereg_mr(region); }
    void operator()(ibv_mw* window) const noexcept { ::ibv_dealloc_mw(window); }
    void operator()(ibv_cq* queue) const noexcept { loaded::ibv_destroy_cq(queue); }
    void operator()(ibv_srq* queue) const noexcept { loaded::ibv_destroy_srq(queue); }
    void operator()(ibv_qp* queue_pair) const noexcept { loaded::ibv_destroy_qp(queue_pair); }
    void operator()(ibv_ah* address) const noexcept { loaded::ibv_destroy_ah(address); }
};

template <typename T>
using Owned = std::unique_ptr<T, Destroy>;

// Throws the Error for a `call` that failed with errno while it made a `resource`.
[[noreturn, gnu::cold]] void throw_creation_failure(const char* call, DAT_RETURN_SUBTYPE resource);

// Takes over what `call` returned, or throws if that is null.
template <typename T>
Owned<T> owned(T* object, const char* call, DAT_RETURN_SUBTYPE resource) {
    if (object == nullptr) throw_creation_failure(call, resource);
    return Owned<T>(object);
}

// Throws std::system_error unless the transition works.
void modify(ibv_qp& queue_pair, ibv_qp_attr attributes, int mask);

// IBV_QPS_ERR also if the device does not answer.
ibv_qp_state state_of(ibv_qp& queue_pair) noexcept;

}  // namespace dapple::verbs
