// libdapple.so.2 beneath Debian's libdat2, whose IA handles are small integers.

#include <dat2/udat.h>
#include <doctest/doctest.h>

#include <cstdint>
#include <string>

namespace {

DAT_RETURN open_ia(std::string name, DAT_BOOLEAN thread_safe, DAT_IA_HANDLE& ia) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    return dat_ia_openv(name.data(), 8, &async_evd, &ia, 2, 0, thread_safe);
}

void use(DAT_IA_HANDLE ia) {
    REQUIRE_MESSAGE(reinterpret_cast<std::uintptr_t>(ia) < 4096, "this is not Debian's registry");
    DAT_IA_ATTR attr{};
    REQUIRE(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &attr, 0, nullptr) == DAT_SUCCESS);
    CHECK(std::string(attr.adapter_name) == "dapple-shm");

    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    REQUIRE(dat_evd_create(ia, 4, nullptr, DAT_EVD_SOFTWARE_FLAG, &evd) == DAT_SUCCESS);
    DAT_EVD_PARAM param{};
    CHECK(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param) == DAT_SUCCESS);
    CHECK(param.ia_handle == ia);

    DAT_EVENT posted{.event_number = DAT_SOFTWARE_EVENT};
    posted.event_data.software_event_data.pointer = &param;
    DAT_EVENT taken{};
    CHECK(dat_evd_post_se(evd, &posted) == DAT_SUCCESS);
    CHECK(dat_evd_dequeue(evd, &taken) == DAT_SUCCESS);
    CHECK(taken.event_data.software_event_data.pointer == &param);
    CHECK(dat_evd_free(evd) == DAT_SUCCESS);
}

TEST_CASE("IAs open, work and close, and do so again once the registry has let the provider go") {
    for (int round = 0; round < 2; ++round) {
        DAT_IA_HANDLE safe = DAT_HANDLE_NULL;
        DAT_IA_HANDLE unsafe = DAT_HANDLE_NULL;
        REQUIRE(open_ia("local", DAT_TRUE, safe) == DAT_SUCCESS);
        REQUIRE(open_ia("local", DAT_FALSE, unsafe) == DAT_SUCCESS);
        use(safe);
        CHECK(dat_ia_close(safe, DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS);
        use(unsafe);
        CHECK(dat_ia_close(unsafe, DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS);
    }
}

TEST_CASE("a line for an absent IA is not found") {
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    CHECK(DAT_GET_TYPE(open_ia("absent", DAT_FALSE, ia)) == DAT_PROVIDER_NOT_FOUND);
}

}  // namespace
