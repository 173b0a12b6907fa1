/* Preloaded by the tests, this damages transfers, which `dapple bench --check` must then notice. */
#define _GNU_SOURCE
#include <dat2/udat.h>
#include <dlfcn.h>

#define NEXT(call) ((__typeof__(&call))dlsym(RTLD_NEXT, #call))

static void flip_first_byte(DAT_COUNT count, const DAT_LMR_TRIPLET* segments) {
    if (count != 0) *(unsigned char*)segments->virtual_address ^= 1;
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    flip_first_byte(count, segments);
    return NEXT(dat_ep_post_send)(ep, count, segments, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
    flip_first_byte(count, segments);
    return NEXT(dat_ep_post_rdma_write)(ep, count, segments, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
    DAT_RMR_TRIPLET shifted = *remote;
    --shifted.virtual_address;
    return NEXT(dat_ep_post_rdma_read)(ep, count, segments, cookie, &shifted, flags);
}
