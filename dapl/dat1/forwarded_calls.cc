// The calls that DAT 2.0 left as they were, but for their return codes.

#include "dapl/dat1/exports.h"

// Like the translated queries, these ignore their mask.
#define FORWARD_QUERY(call, all)                                 \
    EXPORT(call, 3, [](DAT_HANDLE handle, auto, auto* out) {     \
        return DAT2(call)(handle, all, dapple::dat1::twin(out)); \
    })

FORWARD(set_consumer_context, 2)
FORWARD(get_consumer_context, 2)
FORWARD(get_handle_type, 2)

FORWARD(pz_create, 2)
FORWARD_QUERY(pz_query, DAT2_PZ_FIELD_ALL)
FORWARD(pz_free, 1)

FORWARD(lmr_free, 1)

FORWARD(rmr_create, 2)
FORWARD(rmr_free, 1)

FORWARD(evd_create, 5)
FORWARD_QUERY(evd_query, DAT2_EVD_FIELD_ALL)
FORWARD(evd_resize, 2)
FORWARD(evd_set_unwaitable, 1)
FORWARD(evd_clear_unwaitable, 1)
FORWARD(evd_modify_cno, 2)
FORWARD(evd_enable, 1)
FORWARD(evd_disable, 1)
FORWARD(evd_free, 1)

FORWARD(cno_create, 3)
FORWARD(cno_modify_agent, 2)
FORWARD(cno_wait, 3)
FORWARD(cno_free, 1)

FORWARD(ep_recv_query, 3)
FORWARD(ep_set_watermark, 3)
FORWARD(ep_free, 1)

FORWARD(ep_connect, 8)
FORWARD(ep_dup_connect, 6)
FORWARD(ep_disconnect, 2)
FORWARD(ep_reset, 1)

FORWARD(psp_create, 5)
FORWARD(psp_create_any, 5)
FORWARD_QUERY(psp_query, DAT2_PSP_FIELD_ALL)
FORWARD(psp_free, 1)
FORWARD(rsp_create, 5)
FORWARD_QUERY(rsp_query, DAT2_RSP_FIELD_ALL)
FORWARD(rsp_free, 1)

FORWARD_QUERY(cr_query, DAT2_CR_FIELD_ALL)
FORWARD(cr_accept, 4)
FORWARD(cr_handoff, 2)

FORWARD(srq_create, 4)
FORWARD(srq_resize, 2)
FORWARD(srq_set_lw, 2)
FORWARD(srq_free, 1)
