#include "verbs_adapter/device/handles.h"

#include <cerrno>
#include <string>
#include <system_error>

#include "base/fd.h"
#include "verbs_adapter/diagnosis/locked_memory.h"

namespace dapple::verbs {
namespace {

std::string locked_memory_advice(const char* call) {
    const auto limit = lock_limit();
    return limit ? call + (" ran out of memory, and " + lock_limit_advice(*limit)) : "";
}

}  // namespace

void throw_creation_failure(const char* call, DAT_RETURN_SUBTYPE resource) {
    if (errno == EMFILE || errno == ENFILE) throw_errno(call);  // the C boundary has the remedy
    // With a limit of 0, the kernel refuses to pin anything with EPERM.
    const bool memory_is_short = errno == ENOMEM || errno == EPERM;
    throw Error(DAT_INSUFFICIENT_RESOURCES, resource,
                memory_is_short ? locked_memory_advice(call) : std::string());
}

void modify(ibv_qp& queue_pair, ibv_qp_attr attributes, int mask) {
    if (const int error = loaded::ibv_modify_qp(&queue_pair, &attributes, mask)) {
        throw std::system_error(error, std::generic_category(), "ibv_modify_qp");
    }
}

ibv_qp_state state_of(ibv_qp& queue_pair) noexcept {
    ibv_qp_attr attributes{};
    ibv_qp_init_attr initial{};
    if (loaded::ibv_query_qp(&queue_pair, &attributes, IBV_QP_STATE, &initial) != 0)
        return IBV_QPS_ERR;
    return attributes.qp_state;
}

}  // namespace dapple::verbs
