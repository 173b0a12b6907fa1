/* Preloaded by the tests, this breaks the promise once, in the way that SABOTAGE names. */
#define _GNU_SOURCE
#include <dat2/udat.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEXT(call) ((__typeof__(&call))dlsym(RTLD_NEXT, #call))

/* True at a process's third chance for that sabotage. */
static int strikes(const char* sabotage) {
    static atomic_int chances;
    return strcmp(getenv("SABOTAGE"), sabotage) == 0 && ++chances == 3;
}

static int is_success(DAT_RETURN status, const DAT_EVENT* event) {
    return status == DAT_SUCCESS && event->event_number == DAT_DTO_COMPLETION_EVENT &&
           event->event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS;
}

/* The receive that this thread posted last with one segment. */
static _Thread_local DAT_LMR_TRIPLET last_sink;
static _Thread_local DAT_UINT64 last_cookie;

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (count == 1) {
        last_sink = *segments;
        last_cookie = cookie.as_64;
    }
    return NEXT(dat_ep_post_recv)(ep, count, segments, cookie, flags);
}

static void damage(const DAT_DTO_COMPLETION_EVENT_DATA* dto) {
    /* Shorter ones may be invitations, whose damage shows only later. */
    if (dto->user_cookie.as_64 != last_cookie || dto->transfered_length <= 16) return;
    unsigned char* sink = (unsigned char*)last_sink.virtual_address;
    if (strikes("corrupt")) sink[dto->transfered_length / 2] ^= 0x10;
    if (strikes("overrun")) sink[dto->transfered_length] = 1;
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) {
    if (strikes("leak") && dup(STDERR_FILENO) < 0) abort();
    return NEXT(dat_ep_free)(ep);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
    static _Thread_local DAT_EVENT again;
    if (again.evd_handle == evd) {
        *event = again;
        again.evd_handle = DAT_HANDLE_NULL;
        return DAT_SUCCESS;
    }
    const DAT_RETURN status = NEXT(dat_evd_dequeue)(evd, event);
    if (!is_success(status, event)) return status;
    damage(&event->event_data.dto_completion_event_data);
    if (strikes("double")) again = *event;
    return strikes("lose") ? NEXT(dat_evd_dequeue)(evd, event) : status;
}
