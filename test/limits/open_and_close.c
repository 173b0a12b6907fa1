/*
 * usage: open_and_close LIBRARY IA...
 * Loads a DAT library of either version, opens each IA, makes objects, closes it, and unloads.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The calls and values that are used here are alike in both versions. */
enum { kAbrupt = 0, kConsumer = 0, kEveryStream = 0x1f0, kObjects = 40 };
typedef void* Handle;

static void* library;

static void check(unsigned status, const char* call) {
    if (status == 0) return;
    fprintf(stderr, "%s failed: %#x\n", call, status);
    exit(2);
}
#define CALL(name, ...) check(((unsigned (*)())dlsym(library, name))(__VA_ARGS__), name)

static void use(const char* name, unsigned major, unsigned minor) {
    Handle async = NULL, ia = NULL, pz = NULL, evd = NULL, ep = NULL, psp = NULL;
    unsigned long long qualifier = 0;
    CALL("dat_ia_openv", name, 8, &async, &ia, major, minor, 1);
    CALL("dat_pz_create", ia, &pz);
    CALL("dat_evd_create", ia, 8, NULL, kEveryStream, &evd);
    CALL("dat_psp_create_any", ia, &qualifier, evd, kConsumer, &psp);
    for (int i = 0; i < kObjects; ++i) {
        CALL("dat_ep_create", ia, pz, evd, evd, evd, NULL, &ep);
        if (i % 2 == 0) CALL("dat_ep_free", ep);
    }
    CALL("dat_ia_close", ia, kAbrupt);
}

int main(int argc, char** argv) {
    library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (library == NULL) {
        fprintf(stderr, "%s\n", argc > 2 ? dlerror() : "usage: open_and_close LIBRARY IA...");
        return 2;
    }
    const int is_dat2 = strstr(argv[1], "libdat2") != NULL;
    for (int i = 2; i < argc; ++i) use(argv[i], is_dat2 ? 2 : 1, is_dat2 ? 0 : 2);
    return dlclose(library);
}
