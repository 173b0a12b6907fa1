#pragma once

#include <dat2/udat.h>

// What libdat2.so.2 exports for Dapple's libdat.so.1 alone, under the version DAPPLE_PRIVATE: the
// registry as a DAT 1.2 program sees it.
extern "C" {

// dat_ia_openv. `is_native` becomes true if the IA's provider is itself written for DAT 1.2. Its
// table and its return codes, this call's included, are then that version's.
[[gnu::visibility("default")]] DAT_RETURN dapple_dat1_ia_open(
    DAT_NAME_PTR name, DAT_COUNT async_evd_qlen, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
    DAT_UINT32 version_major, DAT_UINT32 version_minor, DAT_BOOLEAN thread_safe, bool* is_native);

// dat_registry_list_providers.
[[gnu::visibility("default")]] DAT_RETURN dapple_dat1_list_providers(DAT_COUNT capacity,
                                                                     DAT_COUNT* count,
                                                                     DAT_PROVIDER_INFO* entries[]);

}  // extern "C"
