/* Macros draw warnings only where they are used. This file is compiled as C and C++, never run. */
#include <dat/dat_registry.h>

typedef char ThisIsDat12[DAT_VERSION_MAJOR == 1 && DAT_VERSION_MINOR == 2 ? 1 : -1];

DAT_RETURN use_core(char* name, DAT_IA_ATTR* attr, DAT_CR_HANDLE cr) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia;
    DAT_CNO_HANDLE cno;
    DAT_RETURN result = dat_ia_open(name, 8, &async_evd, &ia);
    result |= dat_ia_query(ia, NULL, DAT_IA_ALL, attr, DAT_PROVIDER_FIELD_NONE, NULL);
    result |= dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno);
    result |= dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &async_evd);
    result |= DAT_CR_REJECT(cr);
    return attr->max_mtu_size != 0 ? DAT_GET_TYPE(result) : (DAT_RETURN)DAT_NOT_IMPLEMENTED;
}
