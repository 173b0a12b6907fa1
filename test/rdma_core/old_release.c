/*
 * Preloaded, this hides from dlsym the calls that the first releases of rdma-core lack. It also
 * ends the process if a queue pair's connection was left with librdmacm's own not-ready timer.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

static const char* const kHidden[] = {"_ibv_query_gid_ex", "ibv_get_pkey_index", "ibv_reg_mr_iova2",
                                      "rdma_establish", "rdma_init_qp_attr"};

void* dlsym(void* handle, const char* name) {
    for (size_t i = 0; i < sizeof kHidden / sizeof *kHidden; ++i) {
        if (strcmp(name, kHidden[i]) == 0) return NULL;
    }
    /* The guest is always x86-64, where this is the first version. */
    __typeof__(dlsym)* real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return real(handle, name);
}

static int has_default_timer(struct ibv_qp* qp) {
    if (qp->qp_type != IBV_QPT_RC || qp->context->device->transport_type != IBV_TRANSPORT_IB) {
        return 0;
    }
    __typeof__(ibv_query_qp)* query = dlsym(RTLD_NEXT, "ibv_query_qp");
    struct ibv_qp_attr now;
    struct ibv_qp_init_attr initial;
    return query(qp, &now, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER, &initial) == 0 &&
           now.qp_state == IBV_QPS_RTS && now.min_rnr_timer == 0;
}

int ibv_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int attr_mask) {
    __typeof__(ibv_modify_qp)* real = dlsym(RTLD_NEXT, "ibv_modify_qp");
    if ((attr_mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_ERR && has_default_timer(qp) &&
        getenv("DAT_TEST_CHECK_TIMER") != NULL) {
        fputs("a queue pair's min_rnr_timer was never set\n", stderr);
        abort();
    }
    return real(qp, attr, attr_mask);
}
