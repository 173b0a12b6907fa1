/*
 * usage: loader local|global LIBRARY...
 * Loads the libraries, uses each, and unloads them. One that is not built from user.c is a DAT
 * library, whose functions are looked up as Intel MPI does.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int use(void* library, const char* path) {
    const unsigned major = strstr(path, "libdat2") ? 2 : 1, minor = major == 1 ? 2 : 0;
    int (*use_it)(void) = dlsym(library, "use");
    if (use_it) return use_it();

    unsigned (*open_ia)(const char*, int, void**, void**, unsigned, unsigned, int) =
        dlsym(library, "dat_ia_openv");
    unsigned (*close_ia)(void*, int) = dlsym(library, "dat_ia_close");
    void *async = NULL, *ia = NULL;
    if (open_ia("dapple-shm", 8, &async, &ia, major, minor, 0) || close_ia(ia, 0)) return 1;
    printf("%u.%u %s\n", major, minor, dlsym(library, "dat_csp_create") ? "CSPs" : "no CSPs");
    return 0;
}

int main(int argc, char** argv) {
    const int scope = strcmp(argv[1], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
    void* libraries[8];
    int failures = 0;
    for (int i = 2; i < argc; ++i) {
        libraries[i] = dlopen(argv[i], RTLD_LAZY | scope);
        if (!libraries[i]) return fprintf(stderr, "%s\n", dlerror());
    }
    for (int i = 2; i < argc; ++i) failures += use(libraries[i], argv[i]);
    for (int i = 2; i < argc; ++i) failures += dlclose(libraries[i]);
    return failures;
}
