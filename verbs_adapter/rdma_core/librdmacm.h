#pragma once

#include <rdma/rdma_cma.h>

#include <string>

#include "base/optional_library/optional_library.h"

// Every release of rdma-core has these.
#define DAPPLE_LIBRDMACM_CALLS(EACH) \
    EACH(rdma_accept)                \
    EACH(rdma_ack_cm_event)          \
    EACH(rdma_bind_addr)             \
    EACH(rdma_connect)               \
    EACH(rdma_create_event_channel)  \
    EACH(rdma_create_id)             \
    EACH(rdma_destroy_event_channel) \
    EACH(rdma_destroy_id)            \
    EACH(rdma_disconnect)            \
    EACH(rdma_get_cm_event)          \
    EACH(rdma_get_src_port)          \
    EACH(rdma_listen)                \
    EACH(rdma_reject)                \
    EACH(rdma_resolve_addr)          \
    EACH(rdma_resolve_route)         \
    EACH(rdma_set_option)

// These came with release 23. Enterprise Linux 7 ends at 22.
#define DAPPLE_NEWER_LIBRDMACM_CALLS(EACH) \
    EACH(rdma_establish)                   \
    EACH(rdma_init_qp_attr)

namespace dapple::verbs::loaded {

DAPPLE_LIBRDMACM_CALLS(DAPPLE_IMPORT)
DAPPLE_NEWER_LIBRDMACM_CALLS(DAPPLE_IMPORT)

// Comes before any of those calls. See OptionalLibrary::load().
[[nodiscard]] std::string load_librdmacm();

}  // namespace dapple::verbs::loaded
