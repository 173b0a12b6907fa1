// A C program with no C++ runtime loads the library by name, makes it throw inside, cancels a
// thread that waits in it, and unloads it. usage: c_program LIBDAT2

#define _GNU_SOURCE
#include <dat2/udat.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void* library;
static int cleanups;

#define CALL(name) ((__typeof__(&(name)))dlsym(library, #name))
#define REQUIRE(condition) require(condition, #condition)

static void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static void count_cleanup(void* unused) {
    (void)unused;
    ++cleanups;
}

static void* wait_for_ever(void* evd) {
    DAT_EVENT event;
    DAT_COUNT more;
    pthread_cleanup_push(count_cleanup, NULL);
    CALL(dat_evd_wait)(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancel_a_waiter(DAT_EVD_HANDLE evd) {
    pthread_t waiter;
    void* result = NULL;
    REQUIRE(pthread_create(&waiter, NULL, wait_for_ever, evd) == 0);
    REQUIRE(pthread_cancel(waiter) == 0);
    REQUIRE(pthread_join(waiter, &result) == 0);
    REQUIRE(result == PTHREAD_CANCELED);
}

int main(int count, char** words) {
    REQUIRE(count == 2);
    library = dlopen(words[1], RTLD_NOW);
    if (library == NULL) require(0, dlerror());

    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    REQUIRE(CALL(dat_ia_openv)("dapple-shm", 8, &async, &ia, 2, 0, DAT_TRUE) == DAT_SUCCESS);
    REQUIRE(CALL(dat_evd_create)(ia, 8, NULL, DAT_EVD_SOFTWARE_FLAG, &evd) == DAT_SUCCESS);

    // Both before the library's first exception, and after it.
    cancel_a_waiter(evd);
    REQUIRE(DAT_GET_TYPE(CALL(dat_pz_create)(ia, NULL)) == DAT_INVALID_PARAMETER);
    cancel_a_waiter(evd);
    REQUIRE(cleanups == 2);

    REQUIRE(CALL(dat_evd_free)(evd) == DAT_SUCCESS);
    REQUIRE(CALL(dat_ia_close)(ia, DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS);
    REQUIRE(dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD) == NULL);
    REQUIRE(dlclose(library) == 0);
    return 0;
}
