/* libdapple-run.so, which `dapple run` preloads beside the DAT libraries.
 *
 * The loader takes a preloaded library for any request that names its soname, but "libdat2.so" and
 * "/usr/lib/libdat2.so.2" would load a second one. This turns such requests into the soname. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

static const char* soname_for(const char* path) {
    static const char* const kSonames[] = {"libdat2.so.2", "libdat.so.1"};
    const char* slash = strrchr(path, '/');
    const char* file = slash != NULL ? slash + 1 : path;
    for (size_t i = 0; i < sizeof kSonames / sizeof *kSonames; ++i) {
        const size_t whole = strlen(kSonames[i]);
        const size_t unversioned = whole - strlen(".2");
        if (strncmp(file, kSonames[i], unversioned) != 0) continue;
        if (file[unversioned] == '\0') return kSonames[i];
        if (strncmp(file, kSonames[i], whole) != 0) continue;
        if (file[whole] == '\0' || file[whole] == '.') return kSonames[i];
    }
    return path;
}

__attribute__((visibility("default"))) void* dlopen(const char* path, int flags) {
    void* (*next)(const char*, int) = (void* (*)(const char*, int))dlsym(RTLD_NEXT, "dlopen");
    /* This must compile to a jump: the loader searches the RUNPATH of whoever it returns to. */
    return next(path != NULL ? soname_for(path) : NULL, flags);
}
