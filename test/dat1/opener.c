/* Built for each version of DAT. With no arguments it prints the listed IAs. Otherwise it opens
   each name, and prints the adapter's name or the error. */
#ifdef FOR_DAT1
#include <dat/udat.h>
#else
#include <dat2/udat.h>
#endif
#include <stdio.h>

enum { kMostIas = 64 };

static int list(void) {
    static DAT_PROVIDER_INFO infos[kMostIas];
    DAT_PROVIDER_INFO* entries[kMostIas];
    DAT_COUNT count = 0;
    for (int i = 0; i < kMostIas; ++i) entries[i] = &infos[i];
    if (dat_registry_list_providers(kMostIas, &count, entries) != DAT_SUCCESS) return 1;
    for (int i = 0; i < count; ++i) puts(infos[i].ia_name);
    return 0;
}

static void open_and_print(char* name) {
    static DAT_IA_ATTR attributes;
    DAT_HANDLE ia = DAT_HANDLE_NULL, async = DAT_HANDLE_NULL;
    DAT_RETURN status = dat_ia_open(name, 8, &async, &ia);
    if (status == DAT_SUCCESS) {
        status = dat_ia_query(ia, &async, DAT_IA_FIELD_ALL, &attributes, 0, NULL);
        dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
    }
    const char *type = "", *subtype = "";
    dat_strerror(status, &type, &subtype);
    puts(status == DAT_SUCCESS ? attributes.adapter_name : type);
}

int main(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) open_and_print(argv[i]);
    return argc == 1 ? list() : 0;
}
