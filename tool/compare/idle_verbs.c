/*
 * Preloaded, this lets Debian's DAPL open an IA on a host with no RDMA device. Its software events
 * never touch the device, and can then be timed at native speed. It moves no data and frees
 * nothing: it is an aid for one measurement, not a test double.
 */
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#undef ibv_query_port
#undef ibv_get_device_list

#pragma GCC visibility push(default)

#define NEW(type) ((type*)calloc(1, sizeof(type)))

static struct ibv_device device = {.name = "idle0", .transport_type = IBV_TRANSPORT_IB};
static struct ibv_device* devices[] = {&device, NULL};

static int poll_nothing(struct ibv_cq* cq, int n, struct ibv_wc* wc) { return 0; }
static int arm_nothing(struct ibv_cq* cq, int solicited) { return 0; }

struct ibv_device** ibv_get_device_list(int* n) {
    if (n) *n = 1;
    return devices;
}
void ibv_free_device_list(struct ibv_device** list) {}
const char* ibv_get_device_name(struct ibv_device* d) { return d->name; }
__be64 ibv_get_device_guid(struct ibv_device* d) { return 1; }

struct ibv_context* ibv_open_device(struct ibv_device* d) {
    struct ibv_context* c = NEW(struct ibv_context);
    c->device = d;
    c->async_fd = eventfd(0, 0);
    c->ops.poll_cq = poll_nothing;
    c->ops.req_notify_cq = arm_nothing;
    return c;
}
int ibv_close_device(struct ibv_context* c) { return 0; }

int ibv_query_device(struct ibv_context* c, struct ibv_device_attr* a) {
    *a = (struct ibv_device_attr){
        .max_cq = 1 << 16, .max_cqe = 1 << 20, .max_pd = 1 << 16, .phys_port_cnt = 1};
    return 0;
}
int ibv_query_port(struct ibv_context* c, uint8_t port, struct _compat_ibv_port_attr* out) {
    struct ibv_port_attr* a = (struct ibv_port_attr*)out;
    a->state = IBV_PORT_ACTIVE;
    a->active_mtu = IBV_MTU_2048;
    a->lid = 1;
    return 0;
}
int ibv_query_gid(struct ibv_context* c, uint8_t port, int index, union ibv_gid* gid) { return 0; }
int ibv_query_pkey(struct ibv_context* c, uint8_t port, int index, __be16* pkey) { return 0; }

struct ibv_comp_channel* ibv_create_comp_channel(struct ibv_context* c) {
    struct ibv_comp_channel* channel = NEW(struct ibv_comp_channel);
    channel->context = c;
    channel->fd = eventfd(0, 0);
    return channel;
}
struct ibv_cq* ibv_create_cq(struct ibv_context* c, int n, void* user,
                             struct ibv_comp_channel* channel, int vector) {
    struct ibv_cq* cq = NEW(struct ibv_cq);
    cq->context = c;
    cq->channel = channel;
    cq->cqe = n;
    return cq;
}
struct ibv_qp* ibv_create_qp(struct ibv_pd* pd, struct ibv_qp_init_attr* a) {
    return NEW(struct ibv_qp);
}
int ibv_destroy_qp(struct ibv_qp* qp) { return 0; }
struct ibv_pd* ibv_alloc_pd(struct ibv_context* c) {
    return NEW(struct ibv_pd);
}
int ibv_destroy_comp_channel(struct ibv_comp_channel* channel) { return 0; }
int ibv_destroy_cq(struct ibv_cq* cq) { return 0; }
int ibv_dealloc_pd(struct ibv_pd* pd) { return 0; }
