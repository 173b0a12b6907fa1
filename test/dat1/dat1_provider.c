/* A third party's DAT 1.2 provider. What it gives back would not survive a translation. */
#include <dat/dat_registry.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE ia, DAT_IA_HANDLE* counterpart);

static const DAT_RETURN refusal = DAT_CLASS_ERROR | DAT_INVALID_PARAMETER | DAT_INVALID_ARG2;
static DAT_PROVIDER table;
static const DAT_PROVIDER* zone = &table;
static char instance[DAT_NAME_MAX_LENGTH];

static DAT_RETURN open_ia(DAT_NAME_PTR name, DAT_COUNT qlen, DAT_EVD_HANDLE* async,
                          DAT_IA_HANDLE* ia) {
    (void)name, (void)async;
    if (qlen == 0) return refusal;
    *ia = malloc(sizeof(DAT_PROVIDER*));
    DAT_HANDLE_TO_PROVIDER(*ia) = &table;
    return DAT_SUCCESS;
}

static DAT_RETURN close_ia(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    if (flags == DAT_CLOSE_GRACEFUL_FLAG) return refusal;
    free(ia);
    return DAT_SUCCESS;
}

static DAT_RETURN query_ia(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async, DAT_IA_ATTR_MASK mask,
                           DAT_IA_ATTR* attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                           DAT_PROVIDER_ATTR* provider) {
    (void)async, (void)provider_mask, (void)provider;
    strcpy(attr->adapter_name, instance);
    attr->max_rdma_size = mask;
    return dats_get_ia_handle(ia, &ia);
}

static DAT_RETURN create_pz(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
    (void)ia;
    *pz = &zone;
    return DAT_SUCCESS;
}

static DAT_RETURN free_pz(DAT_PZ_HANDLE pz) { return pz == &zone ? refusal : DAT_SUCCESS; }

EXPORTED void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
    strncpy(instance, instance_data, sizeof instance - 1);
    table = (DAT_PROVIDER){.ia_open_func = open_ia,
                           .ia_query_func = query_ia,
                           .ia_close_func = close_ia,
                           .pz_create_func = create_pz,
                           .pz_free_func = free_pz};
    dat_registry_add_provider(&table, info);
}

EXPORTED void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    if (dat_registry_remove_provider(&table, info) != DAT_SUCCESS) abort();
}
