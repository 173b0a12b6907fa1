/*
 * Preloaded in the guest, this shows its Soft-RoCE port as a port of an InfiniBand fabric. The
 * kernel still sees RoCE, so it serves the socket and UD connection managers, and not rdma_cm.
 *
 * The fabric has the LIDs from 1 to 63, each with a GUID of its own and three partitions. Any other
 * LID reaches nobody, and nor does a global route header whose GID is not that LID's. Each opening
 * of the device is a port, which these variables describe:
 *
 *   DAT_TEST_LID    its LID; 7 if unset
 *   DAT_TEST_GRH    1 if it requires a global route header, as an SR-IOV function does
 *   DAT_TEST_LOSS   the percentage of its datagrams that are lost. As many of the rest are doubled
 *
 * rxe sends a datagram from a kernel thread, and drops it if its address handle or its region is
 * gone by then. For a library that does not allow for that, DAT_TEST_LINGER_MS delays those frees.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#pragma GCC visibility push(default)

enum { kUsualLid = 7, kLastLid = 63, kMostPorts = 4096, kPartitions = 3 };
static const uint16_t kPartitionKeys[kPartitions] = {0xffff, 0x8001, 0x8002};
static const uint64_t kSubnetPrefix = 0xfe80000000000000;
static const uint64_t kFirstGuid = 0x0002c90300000000;

/* Dapple keeps libibverbs out of the global scope, where RTLD_NEXT would look. */
#define REAL(name) \
    ((__typeof__(name)*)dlvsym(dlopen("libibverbs.so.1", RTLD_NOW), #name, "IBVERBS_1.1"))

struct port {
    const struct ibv_context* context;
    uint16_t lid;
    bool requires_grh;
    int loss;
    unsigned seed;
};

static pthread_mutex_t ports_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct port ports[kMostPorts];

/* A new context may have the address of one that was closed, and then takes its entry. */
static struct port* port_of(const struct ibv_context* context) {
    pthread_mutex_lock(&ports_mutex);
    struct port* port = ports;
    while (port->context != context && port->context != NULL) {
        if (++port == ports + kMostPorts) abort();
    }
    port->context = context;
    pthread_mutex_unlock(&ports_mutex);
    return port;
}

static int setting(const char* name, int fallback) {
    const char* value = getenv(name);
    return value != NULL ? atoi(value) : fallback;
}

static union ibv_gid gid_of(uint16_t lid) {
    return (union ibv_gid){.global = {htobe64(kSubnetPrefix), htobe64(kFirstGuid + lid)}};
}

static int (*real_query_port)(struct ibv_context*, uint8_t, struct ibv_port_attr*, size_t);

static int query_port(struct ibv_context* context, uint8_t number, struct ibv_port_attr* attr,
                      size_t size) {
    const int error = real_query_port(context, number, attr, size);
    const struct port* port = port_of(context);
    attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
    attr->lid = port->lid;
    attr->sm_lid = 1;
    attr->pkey_tbl_len = kPartitions;
    if (size > offsetof(struct ibv_port_attr, flags)) {
        attr->flags = port->requires_grh ? IBV_QPF_GRH_REQUIRED : 0;
    }
    return error;
}

static int (*real_post_send)(struct ibv_qp*, struct ibv_send_wr*, struct ibv_send_wr**);

static int post_send_with_loss(struct ibv_qp* qp, struct ibv_send_wr* wr,
                               struct ibv_send_wr** bad_wr) {
    if (qp->qp_type != IBV_QPT_UD) return real_post_send(qp, wr, bad_wr);
    struct port* port = port_of(qp->context);
    struct ibv_send_wr changed = *wr;
    if (rand_r(&port->seed) % 100 < port->loss) {
        changed.wr.ud.remote_qpn = 0xfffffe;
    } else if (rand_r(&port->seed) % 100 < port->loss) {
        struct ibv_send_wr copy = *wr;
        copy.send_flags &= ~(unsigned)IBV_SEND_SIGNALED;
        real_post_send(qp, &copy, bad_wr);
    }
    return real_post_send(qp, &changed, bad_wr);
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
    struct ibv_context* context = REAL(ibv_open_device)(device);
    if (context == NULL) return NULL;
    struct port* port = port_of(context);
    port->lid = setting("DAT_TEST_LID", kUsualLid);
    port->requires_grh = setting("DAT_TEST_GRH", 0) != 0;
    port->loss = setting("DAT_TEST_LOSS", 0);
    port->seed = port->lid;

    real_query_port = verbs_get_ctx(context)->query_port;
    verbs_get_ctx(context)->query_port = query_port;
    real_post_send = context->ops.post_send;
    if (port->loss != 0) context->ops.post_send = post_send_with_loss;
    return context;
}

int ibv_query_gid(struct ibv_context* context, uint8_t port_num, int index, union ibv_gid* gid) {
    (void)port_num;
    *gid = gid_of(port_of(context)->lid);
    if (index != 0) gid->global.interface_id = 0;
    return 0;
}

int ibv_query_pkey(struct ibv_context* context, uint8_t port_num, int index, __be16* pkey) {
    (void)context, (void)port_num;
    if (index >= kPartitions) return errno = EINVAL, -1;
    *pkey = htobe16(kPartitionKeys[index]);
    return 0;
}

/* Makes an InfiniBand address the RoCE one that stands for it. False if a device would refuse it.
 */
static bool translate(struct ibv_context* context, struct ibv_ah_attr* address) {
    if (address->dlid == 0 || (port_of(context)->requires_grh && !address->is_global)) return false;
    const union ibv_gid gid = gid_of(address->dlid);
    const bool arrives = address->dlid <= kLastLid &&
                         (!address->is_global || memcmp(&address->grh.dgid, &gid, sizeof gid) == 0);

    /* GID 0 is link-local, and is there even when the link has no IP address. */
    address->is_global = 1;
    address->grh = (struct ibv_global_route){.hop_limit = 64};
    if (REAL(ibv_query_gid)(context, address->port_num, 0, &address->grh.dgid) != 0) return false;
    if (!arrives) address->grh.dgid.raw[15] ^= 1; /* on the guest's dummy link, where nobody is */
    return true;
}

int ibv_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int attr_mask) {
    struct ibv_qp_attr changed = *attr;
    changed.pkey_index = 0;
    if (((attr_mask & IBV_QP_PKEY_INDEX) != 0 && attr->pkey_index >= kPartitions) ||
        ((attr_mask & IBV_QP_AV) != 0 && !translate(qp->context, &changed.ah_attr))) {
        return errno = EINVAL;
    }
    return REAL(ibv_modify_qp)(qp, &changed, attr_mask);
}

struct ibv_ah* ibv_create_ah(struct ibv_pd* pd, struct ibv_ah_attr* attr) {
    struct ibv_ah_attr changed = *attr;
    if (!translate(pd->context, &changed)) return errno = EINVAL, NULL;
    return REAL(ibv_create_ah)(pd, &changed);
}

static void linger(void) {
    const int milliseconds = setting("DAT_TEST_LINGER_MS", 0);
    if (milliseconds != 0) usleep(milliseconds * 1000);
}

int ibv_destroy_ah(struct ibv_ah* ah) {
    linger();
    return REAL(ibv_destroy_ah)(ah);
}

int ibv_dereg_mr(struct ibv_mr* mr) {
    linger();
    return REAL(ibv_dereg_mr)(mr);
}
