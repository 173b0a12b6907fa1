/*
 * For writing a hook: a shared library that DAPPLE_HOOKS places between a program and its provider.
 * It needs no other library, since it reaches DAT through the table that it is given.
 */
#ifndef DAPPLE_HOOK_H
#define DAPPLE_HOOK_H

#include <dapple/tagged.h>
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
#include <dat2/udat.h>
#include <stdarg.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * One entry for each call, named as the call is without its "dat_". Arguments arrive unchecked, and
 * on any thread. Handles are the provider's own. A later version may add entries at the end.
 */
typedef struct dapple_calls {
    size_t size; /* of this structure, in the library that made it */

    __typeof__(&dat_registry_list_providers) registry_list_providers;
    __typeof__(&dat_registry_providers_related) registry_providers_related;
    __typeof__(&dat_ia_openv) ia_open;
    __typeof__(&dat_ia_close) ia_close;
    __typeof__(&dat_ia_query) ia_query;

    __typeof__(&dat_set_consumer_context) set_consumer_context;
    __typeof__(&dat_get_consumer_context) get_consumer_context;
    __typeof__(&dat_get_handle_type) get_handle_type;

    __typeof__(&dat_pz_create) pz_create;
    __typeof__(&dat_pz_query) pz_query;
    __typeof__(&dat_pz_free) pz_free;

    __typeof__(&dat_lmr_create) lmr_create;
    __typeof__(&dat_lmr_query) lmr_query;
    __typeof__(&dat_lmr_sync_rdma_read) lmr_sync_rdma_read;
    __typeof__(&dat_lmr_sync_rdma_write) lmr_sync_rdma_write;
    __typeof__(&dat_lmr_free) lmr_free;

    __typeof__(&dat_rmr_create) rmr_create;
    __typeof__(&dat_rmr_create_for_ep) rmr_create_for_ep;
    __typeof__(&dat_rmr_query) rmr_query;
    __typeof__(&dat_rmr_bind) rmr_bind;
    __typeof__(&dat_rmr_free) rmr_free;

    __typeof__(&dat_evd_create) evd_create;
    __typeof__(&dat_evd_query) evd_query;
    __typeof__(&dat_evd_dequeue) evd_dequeue;
    __typeof__(&dat_evd_wait) evd_wait;
    __typeof__(&dat_evd_post_se) evd_post_se;
    __typeof__(&dat_evd_resize) evd_resize;
    __typeof__(&dat_evd_set_unwaitable) evd_set_unwaitable;
    __typeof__(&dat_evd_clear_unwaitable) evd_clear_unwaitable;
    __typeof__(&dat_evd_modify_cno) evd_modify_cno;
    __typeof__(&dat_evd_enable) evd_enable;
    __typeof__(&dat_evd_disable) evd_disable;
    __typeof__(&dat_evd_free) evd_free;

    __typeof__(&dat_cno_create) cno_create;
    __typeof__(&dat_cno_fd_create) cno_fd_create;
    __typeof__(&dat_cno_query) cno_query;
    __typeof__(&dat_cno_modify_agent) cno_modify_agent;
    __typeof__(&dat_cno_wait) cno_wait;
    __typeof__(&dat_cno_trigger) cno_trigger;
    __typeof__(&dat_cno_free) cno_free;

    __typeof__(&dat_ep_create) ep_create;
    __typeof__(&dat_ep_create_with_srq) ep_create_with_srq;
    __typeof__(&dat_ep_query) ep_query;
    __typeof__(&dat_ep_modify) ep_modify;
    __typeof__(&dat_ep_get_status) ep_get_status;
    __typeof__(&dat_ep_recv_query) ep_recv_query;
    __typeof__(&dat_ep_set_watermark) ep_set_watermark;
    __typeof__(&dat_ep_free) ep_free;

    __typeof__(&dat_ep_connect) ep_connect;
    __typeof__(&dat_ep_dup_connect) ep_dup_connect;
    __typeof__(&dat_ep_common_connect) ep_common_connect;
    __typeof__(&dat_ep_disconnect) ep_disconnect;
    __typeof__(&dat_ep_reset) ep_reset;

    __typeof__(&dat_psp_create) psp_create;
    __typeof__(&dat_psp_create_any) psp_create_any;
    __typeof__(&dat_psp_query) psp_query;
    __typeof__(&dat_psp_free) psp_free;
    __typeof__(&dat_rsp_create) rsp_create;
    __typeof__(&dat_rsp_query) rsp_query;
    __typeof__(&dat_rsp_free) rsp_free;
    __typeof__(&dat_csp_create) csp_create;
    __typeof__(&dat_csp_query) csp_query;
    __typeof__(&dat_csp_free) csp_free;

    __typeof__(&dat_cr_query) cr_query;
    __typeof__(&dat_cr_accept) cr_accept;
    __typeof__(&dat_cr_reject) cr_reject;
    __typeof__(&dat_cr_handoff) cr_handoff;

    __typeof__(&dat_ep_post_send) ep_post_send;
    __typeof__(&dat_ep_post_send_with_invalidate) ep_post_send_with_invalidate;
    __typeof__(&dat_ep_post_recv) ep_post_recv;
    __typeof__(&dat_ep_post_rdma_write) ep_post_rdma_write;
    __typeof__(&dat_ep_post_rdma_read) ep_post_rdma_read;
    __typeof__(&dat_ep_post_rdma_read_to_rmr) ep_post_rdma_read_to_rmr;

    __typeof__(&dat_srq_create) srq_create;
    __typeof__(&dat_srq_query) srq_query;
    __typeof__(&dat_srq_post_recv) srq_post_recv;
    __typeof__(&dat_srq_resize) srq_resize;
    __typeof__(&dat_srq_set_lw) srq_set_lw;
    __typeof__(&dat_srq_free) srq_free;

    /* The operations of dat_extension_op, with the arguments of their macros. */
    /* clang-format off */
    DAT_RETURN (*ib_open_query)(DAT_NAME_PTR name, DAT_IA_HANDLE* ia, DAT_IA_ATTR_MASK ia_mask,
                                DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                                DAT_PROVIDER_ATTR* provider_attr);
    DAT_RETURN (*ib_close_query)(DAT_IA_HANDLE ia);
    DAT_RETURN (*ib_post_fetch_and_add)(DAT_EP_HANDLE ep, DAT_UINT64 addend,
                                        DAT_LMR_TRIPLET* result, DAT_DTO_COOKIE cookie,
                                        const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN (*ib_post_cmp_and_swap)(DAT_EP_HANDLE ep, DAT_UINT64 expected, DAT_UINT64 desired,
                                       DAT_LMR_TRIPLET* result, DAT_DTO_COOKIE cookie,
                                       const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN (*ib_post_rdma_write_immed)(DAT_EP_HANDLE ep, DAT_COUNT num_segments,
                                           DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                           const DAT_RMR_TRIPLET* remote, DAT_UINT32 data,
                                           DAT_COMPLETION_FLAGS flags);
    DAT_RETURN (*ib_post_send_ud)(DAT_EP_HANDLE ep, DAT_COUNT num_segments,
                                  DAT_LMR_TRIPLET* segments, DAT_IB_ADDR_HANDLE* ah,
                                  DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN (*ib_ud_cm_free)(DAT_EP_HANDLE ep, DAT_CONTEXT context);
    DAT_RETURN (*ib_ud_ah_free)(DAT_EP_HANDLE ep, DAT_IB_ADDR_HANDLE* ah);
    DAT_RETURN (*ib_query_counters)(DAT_HANDLE handle, int counter, DAT_UINT64* values, int reset);
    DAT_RETURN (*ib_print_counters)(DAT_HANDLE handle, int counter, int reset);
    DAT_RETURN (*ib_start_counter)(DAT_HANDLE handle, int type);
    DAT_RETURN (*ib_stop_counter)(DAT_HANDLE handle, int type);
    /* clang-format on */

    /* Any other operation, such as a collective. Read its arguments only from a va_copy. */
    DAT_RETURN (*extension_op)(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list* arguments);

    /* Those of <dapple/tagged.h>, without their "dapple_". See DAPPLE_HAS_CALL. */
    __typeof__(&dapple_tag_send) tag_send;
    __typeof__(&dapple_tag_inject) tag_inject;
    __typeof__(&dapple_tag_recv) tag_recv;
    __typeof__(&dapple_tag_probe) tag_probe;
    __typeof__(&dapple_tag_claim) tag_claim;
    __typeof__(&dapple_tag_recv_claimed) tag_recv_claimed;
    __typeof__(&dapple_tag_cancel) tag_cancel;
    __typeof__(&dapple_tag_group_create) tag_group_create;
    __typeof__(&dapple_tag_group_add) tag_group_add;
    __typeof__(&dapple_tag_group_free) tag_group_free;
} DAPPLE_CALLS;

/* Whether a table has that entry. An earlier release's ends at extension_op. */
#define DAPPLE_HAS_CALL(calls, entry) ((calls)->size > offsetof(DAPPLE_CALLS, entry))

/*
 * A hook defines this. It is called once, before the process's first open, and must make no DAT
 * call. `below` leads to the next hook or the provider, and lasts as long as the process. `calls`
 * starts as a copy of it: replace the entries that you want to see, and call `below` from them.
 *
 * Any result but DAT_SUCCESS makes every open fail.
 */
__attribute__((visibility("default"))) DAT_RETURN dapple_hook_init(const DAPPLE_CALLS* below,
                                                                   DAPPLE_CALLS* calls);

#ifdef __cplusplus
}
#endif

#endif
