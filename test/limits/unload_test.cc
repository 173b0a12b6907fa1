// This program is not linked with the library.

#include <dat2/udat.h>
#include <dlfcn.h>
#include <doctest/doctest.h>

namespace {

#define CALL(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

TEST_CASE("dlclose with an IA open leaves its thread running and its handles good") {
    constexpr const char* kPath = "dapl/registry/libdat2.so.2";
    REQUIRE(dlopen(kPath, RTLD_NOW | RTLD_NOLOAD) == nullptr);
    void* library = dlopen(kPath, RTLD_NOW);
    REQUIRE(library != nullptr);
    char name[] = "dapple-shm";
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    REQUIRE(CALL(library, dat_ia_openv)(name, 8, &async, &ia, 2, 0, DAT_TRUE) == DAT_SUCCESS);
    REQUIRE(dlclose(library) == 0);

    library = dlopen(kPath, RTLD_NOW | RTLD_NOLOAD);
    REQUIRE(library != nullptr);
    CHECK(CALL(library, dat_ia_close)(ia, DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS);
    CHECK(dlclose(library) == 0);
}

}  // namespace
