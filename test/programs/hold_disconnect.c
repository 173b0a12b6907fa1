// Preloaded, this holds a program's disconnects until its standard input has ended.
#define _GNU_SOURCE
#include <dat2/udat.h>
#include <dlfcn.h>
#include <stdio.h>

typedef DAT_RETURN (*Disconnect)(DAT_EP_HANDLE, DAT_CLOSE_FLAGS);

__attribute__((visibility("default"))) DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep,
                                                                    DAT_CLOSE_FLAGS flags) {
    while (getchar() != EOF) {
    }
    return ((Disconnect)dlsym(RTLD_NEXT, __func__))(ep, flags);
}
