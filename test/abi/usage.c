/* Macros draw warnings only where they are used. This file is compiled as C and C++, never run. */
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#ifdef EXPECT_THREADSAFE
typedef char ThreadSafetyCanBePredefined[DAT_THREADSAFE == DAT_TRUE ? 1 : -1];
#else
typedef char ThreadSafetyIsOffByDefault[DAT_THREADSAFE == DAT_FALSE ? 1 : -1];
#endif

DAT_RETURN use_core(char* name, DAT_IA_ATTR* attr) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia;
    DAT_CNO_HANDLE cno;
    DAT_RETURN result = dat_ia_open(name, 8, &async_evd, &ia);
    result |= dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, attr, DAT_PROVIDER_FIELD_NONE, NULL);
    result |= dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno);
    result |= DAT_CNO_MODIFY_AGENT(cno, DAT_OS_WAIT_PROXY_AGENT_NULL);
    result |= dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &async_evd);
    return DAT_GET_TYPE(result);
}

DAT_RETURN use_extension(DAT_EP_HANDLE ep, DAT_IB_EXTENSION_EVENT_DATA* data) {
    DAT_RETURN result = dat_ib_post_send_ud(ep, 0, NULL, &data->remote_ah, data->coll.context, 0);
    result |= dat_ib_ud_cm_free(ep, data->context);
#ifndef __cplusplus
    /* dtestx passes a bare pointer for the context. */
    result |= dat_ib_ud_cm_free(ep, data->context.as_ptr);
#endif
    return result;
}
