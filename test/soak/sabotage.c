/* Preloaded by the tests, this breaks the promise in the way that SABOTAGE names. */
#define _GNU_SOURCE
#include <dapple/tagged.h>
#include <dat2/dat_ib_extensions.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEXT(call) ((__typeof__(&call))dlsym(RTLD_NEXT, #call))

static int is_chosen(const char* sabotage) { return strcmp(getenv("SABOTAGE"), sabotage) == 0; }

/* True at a process's third chance for that sabotage. */
static int strikes(const char* sabotage) {
    static atomic_int chances;
    return is_chosen(sabotage) && ++chances == 3;
}

static int is_transfer(const DAT_EVENT* event) {
    return event->event_number == DAT_DTO_COMPLETION_EVENT ||
           event->event_number == (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT;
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

/* The endpoint that this thread has just disconnected abruptly. */
static _Thread_local DAT_EP_HANDLE abandoned;

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
    if (is_chosen("discard") && flags == DAT_CLOSE_ABRUPT_FLAG) abandoned = ep;
    return NEXT(dat_ep_disconnect)(ep, flags);
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) {
    if (ep == abandoned) abandoned = DAT_HANDLE_NULL;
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
    DAT_DTO_COMPLETION_EVENT_DATA* dto = &event->event_data.dto_completion_event_data;
    /* The soak marks a receive's cookie with this bit. */
    if (status == DAT_SUCCESS && is_transfer(event) && dto->ep_handle == abandoned &&
        (dto->user_cookie.as_64 & 1U << 31) != 0) {
        dto->status = DAT_DTO_ERR_FLUSHED;
    }
    if (!is_success(status, event)) return status;
    damage(dto);
    if (strikes("double")) again = *event;
    return strikes("lose") ? NEXT(dat_evd_dequeue)(evd, event) : status;
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* more) {
    const DAT_RETURN status = NEXT(dat_evd_wait)(evd, timeout, threshold, event, more);
    if (status != DAT_SUCCESS || !is_transfer(event)) return status;
    DAT_DTO_COMPLETION_EVENT_DATA* dto = &event->event_data.dto_completion_event_data;
    if (dto->operation == DAT_DTO_RECEIVE && strikes("flush")) dto->status = DAT_DTO_ERR_FLUSHED;
    if (is_chosen("pretend")) dto->status = DAT_DTO_SUCCESS;
    return status;
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
    if (strikes("hollow")) count = 0;
    return NEXT(dat_ep_post_rdma_write)(ep, count, segments, cookie, remote, flags);
}

DAT_RETURN dapple_tag_recv(DAPPLE_TAG_SOURCE source, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                           DAT_DTO_COOKIE cookie, DAT_UINT64 tag, DAT_UINT64 ignore) {
    if (is_chosen("mismatch")) ignore |= UINT32_MAX;
    return NEXT(dapple_tag_recv)(source, count, segments, cookie, tag, ignore);
}

/* The program that a peer execs maps the old one's addresses in this way. */
__attribute__((visibility("default"))) void* mmap(void* address, size_t size, int protection,
                                                  int flags, int fd, off_t offset) {
    char* pages = NEXT(mmap)(address, size, protection, flags, fd, offset);
    if (flags == (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE) && pages != MAP_FAILED &&
        (protection & PROT_WRITE) != 0 && is_chosen("trespass")) {
        pages[size - 1] = 1;
    }
    return pages;
}
