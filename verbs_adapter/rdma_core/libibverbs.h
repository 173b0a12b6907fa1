#pragma once

#include <infiniband/verbs.h>

#include <string>

#include "base/optional_library/optional_library.h"

// These macros lead to direct calls into the library, one of which old releases lack.
#undef ibv_query_port
#undef ibv_reg_mr

// Every release of rdma-core has these. Posting, polling and memory windows need no entry: they are
// inline functions that call the driver through the context.
#define DAPPLE_LIBIBVERBS_CALLS(EACH) \
    EACH(ibv_ack_async_event)         \
    EACH(ibv_ack_cq_events)           \
    EACH(ibv_alloc_pd)                \
    EACH(ibv_close_device)            \
    EACH(ibv_create_ah)               \
    EACH(ibv_create_comp_channel)     \
    EACH(ibv_create_cq)               \
    EACH(ibv_create_qp)               \
    EACH(ibv_create_srq)              \
    EACH(ibv_dealloc_pd)              \
    EACH(ibv_dereg_mr)                \
    EACH(ibv_destroy_ah)              \
    EACH(ibv_destroy_comp_channel)    \
    EACH(ibv_destroy_cq)              \
    EACH(ibv_destroy_qp)              \
    EACH(ibv_destroy_srq)             \
    EACH(ibv_free_device_list)        \
    EACH(ibv_get_async_event)         \
    EACH(ibv_get_cq_event)            \
    EACH(ibv_get_device_list)         \
    EACH(ibv_get_device_name)         \
    EACH(ibv_modify_qp)               \
    EACH(ibv_open_device)             \
    EACH(ibv_query_device)            \
    EACH(ibv_query_gid)               \
    EACH(ibv_query_pkey)              \
    EACH(ibv_query_port)              \
    EACH(ibv_query_qp)                \
    EACH(ibv_reg_mr)                  \
    EACH(ibv_resize_cq)

namespace dapple::verbs::loaded {

DAPPLE_LIBIBVERBS_CALLS(DAPPLE_IMPORT)

// Comes before any of those calls. See OptionalLibrary::load().
[[nodiscard]] std::string load_libibverbs();

}  // namespace dapple::verbs::loaded
