/*
 * A hook that tells how much memory a program registers, which `ulimit -l` must allow on an RDMA
 * device. It replaces three calls. All the others pass it by.
 *
 *     cc -shared -fPIC registered_memory.c -o registered_memory.so $(pkg-config --cflags dat2)
 *     DAPPLE_HOOKS=./registered_memory.so ./program
 */
#include <dapple/hook.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static const DAPPLE_CALLS* next;

/* Calls come from any thread. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int64_t bytes_now;
static int64_t most_bytes;

static void count(int64_t change) {
    pthread_mutex_lock(&mutex);
    bytes_now += change;
    if (bytes_now > most_bytes) most_bytes = bytes_now;
    pthread_mutex_unlock(&mutex);
}

/* A hook may make calls of its own. Only the hooks below it see them. */
static int64_t size_of(DAT_LMR_HANDLE lmr) {
    DAT_LMR_PARAM param;
    if (next->lmr_query(lmr, DAT_LMR_FIELD_REGISTERED_SIZE, &param) != DAT_SUCCESS) return 0;
    return (int64_t)param.registered_size;
}

static DAT_RETURN lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type, DAT_REGION_DESCRIPTION region,
                             DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                             DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                             DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* size, DAT_VADDR* address) {
    const DAT_RETURN status =
        next->lmr_create(ia, mem_type, region, length, pz, privileges, va_type, lmr, lmr_context,
                         rmr_context, size, address);
    if (status == DAT_SUCCESS) count(size_of(*lmr));
    return status;
}

static DAT_RETURN lmr_free(DAT_LMR_HANDLE lmr) {
    const int64_t size = size_of(lmr);
    const DAT_RETURN status = next->lmr_free(lmr);
    if (status == DAT_SUCCESS) count(-size);
    return status;
}

static DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    pthread_mutex_lock(&mutex);
    fprintf(stderr, "registered: %" PRId64 " bytes at most, %" PRId64 " not freed\n", most_bytes,
            bytes_now);
    pthread_mutex_unlock(&mutex);
    return next->ia_close(ia, flags);
}

DAT_RETURN dapple_hook_init(const DAPPLE_CALLS* below, DAPPLE_CALLS* calls) {
    next = below;
    calls->lmr_create = lmr_create;
    calls->lmr_free = lmr_free;
    calls->ia_close = ia_close;
    return DAT_SUCCESS;
}
