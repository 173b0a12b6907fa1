/*
 * Preloaded, this drops the notifications of completion queues. During the benchmark's pauses a
 * library's own thread would otherwise reap the completions, and that work would go uncounted.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>

__attribute__((visibility("default"))) int ibv_get_cq_event(struct ibv_comp_channel* channel,
                                                            struct ibv_cq** cq, void** cq_context) {
    __typeof__(ibv_get_cq_event)* real = dlvsym(RTLD_NEXT, "ibv_get_cq_event", "IBVERBS_1.1");
    if (real(channel, cq, cq_context) == 0) ibv_ack_cq_events(*cq, 1);
    errno = EAGAIN;
    return -1;
}
