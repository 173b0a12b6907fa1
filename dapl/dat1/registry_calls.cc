// The calls that libdat2's registry has a part in. It keeps the providers of both versions.

#include <cstddef>

#include "dapl/dat1/exports.h"

using namespace dapple::dat1;

// The registry uses only these entries of a 1.2 provider's table.
static_assert(offsetof(DAT_PROVIDER, ia_open_func) == offsetof(DAT2_PROVIDER, ia_open_func));
static_assert(offsetof(DAT_PROVIDER, ia_close_func) == offsetof(DAT2_PROVIDER, ia_close_func));

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 version_major, DAT_UINT32 version_minor,
                        DAT_BOOLEAN thread_safe) {
    bool is_native = false;
    const DAT2_RETURN status =
        IMPORTED(dapple_dat1_ia_open)(name, async_evd_qlen, async_evd, ia, version_major,
                                      version_minor, twin(thread_safe), &is_native);
    if (!is_native) return status_to_dat1(status);
    if (status != DAT_SUCCESS || NativeIa::remember(*ia)) return status;
    DAT2(ia_close)(*ia, DAT2_CLOSE_ABRUPT_FLAG);
    return DAT_CLASS_ERROR | DAT_INSUFFICIENT_RESOURCES | DAT_RESOURCE_MEMORY;
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    // Looked up first: once the IA is closed, another may have its address.
    NativeIa* native = NativeIa::find(ia);
    const DAT2_RETURN status = DAT2(ia_close)(ia, twin(flags));
    if (native == nullptr) return status_to_dat1(status);
    if (status == DAT_SUCCESS) native->forget();
    return status;
}

// Providers call this, though no public header declares it.
extern "C" [[gnu::visibility("default")]] DAT_RETURN dats_get_ia_handle(
    DAT_IA_HANDLE ia, DAT_IA_HANDLE* counterpart) {
    return status_to_dat1(IMPORTED(dats_get_ia_handle)(ia, counterpart));
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* entries[]) {
    static_assert(sizeof(DAT_PROVIDER_INFO) == sizeof(DAT2_PROVIDER_INFO));
    return status_to_dat1(IMPORTED(dapple_dat1_list_providers)(capacity, count, twin(entries)));
}

// The version in `info` tells the registry which kind of table it has.
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return status_to_dat1(
        DAT2(registry_add_provider)(reinterpret_cast<const DAT2_PROVIDER*>(provider), twin(info)));
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info) {
    return status_to_dat1(DAT2(registry_remove_provider)(
        reinterpret_cast<const DAT2_PROVIDER*>(provider), twin(info)));
}
