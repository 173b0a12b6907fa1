/* A library that uses one version of DAT, and works only if each call reaches that version. */
#include HEADER
#include <stdio.h>

int USE(void) {
    static DAT_PROVIDER_ATTR provider;
    char name[] = "dapple-shm";
    DAT_HANDLE ia, async = DAT_HANDLE_NULL;
    const char *type, *subtype;
    DAT_RETURN status = dat_ia_open(name, 8, &async, &ia);
    if (status == DAT_SUCCESS) {
        status = dat_ia_query(ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &provider);
    }
    if (status == DAT_SUCCESS) status = dat_pz_create(ia, NULL);
    dat_strerror(status, &type, &subtype);
    printf("%u.%u %s %s\n", provider.dapl_version_major, provider.dapl_version_minor, type,
           subtype);
    return DAT_GET_SUBTYPE(status) != DAT_INVALID_ARG2 ||
           dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}
