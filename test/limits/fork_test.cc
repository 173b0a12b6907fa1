// A fork may come at any moment of another thread's work. This process never calls DAT itself, so
// that each of its children makes a first open.

#include <dat2/dat_registry.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <thread>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

char* ia_name() {
    static char fallback[] = "dapple-shm";
    char* name = std::getenv("DAT_TEST_IA");
    return name != nullptr ? name : fallback;
}

// Fewer on an emulated device. The fixture's rounds() would open an IA.
int forks(int usual) { return access("/run/guest-command", F_OK) == 0 ? usual / 30 : usual; }

// It meets every lock that IAs share: the registry's, the handles', and the device libraries'.
bool open_use_and_close() {
    DAT_PROVIDER_INFO info{};
    DAT_PROVIDER_INFO* entry = &info;
    DAT_COUNT count = 0;
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL, shared_async = DAT_EVD_ASYNC_EXISTS, evd = nullptr;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL, second = DAT_HANDLE_NULL;
    DAT_CONN_QUAL qualifier = 0;
    DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
    const auto works = [](DAT_RETURN status) { return status == DAT_SUCCESS; };
    return works(dat_ia_open(ia_name(), 8, &async, &ia)) &&
           works(dat_registry_list_providers(1, &count, &entry)) &&
           works(dat_ia_open(ia_name(), 8, &shared_async, &second)) &&
           works(dat_evd_create(ia, 8, nullptr, DAT_EVD_CR_FLAG, &evd)) &&
           works(dat_psp_create_any(ia, &qualifier, evd, DAT_PSP_CONSUMER_FLAG, &psp)) &&
           works(dat_ia_close(second, DAT_CLOSE_GRACEFUL_FLAG)) &&
           works(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
}

// False also if it hangs.
bool succeeds_in_child(const std::function<bool()>& body, DAT_TIMEOUT patience = kPatience) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(patience / kSecond);
        _exit(body() ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool forks_beside_opens(int children, DAT_TIMEOUT delay) {
    std::atomic<bool> all_well = true;
    {
        const auto keep_opening = [&](const std::stop_token& token) {
            while (!token.stop_requested()) {
                if (!open_use_and_close()) all_well = false;
            }
        };
        const std::jthread first(keep_opening);
        const std::jthread second(keep_opening);
        pause_for(delay);
        for (int i = 0; i < children && all_well; ++i) {
            if (!succeeds_in_child(open_use_and_close)) all_well = false;
        }
    }
    return all_well;
}

void check_forks() {
    for (int round = 0; round < forks(30); ++round) {
        INFO("during the first open, round ", round);
        REQUIRE(succeeds_in_child([=] { return forks_beside_opens(1, round * round * 10); },
                                  2 * kPatience));
    }
    CHECK(succeeds_in_child([] { return forks_beside_opens(forks(300), 0); }, 5 * kPatience));
}

TEST_CASE("a child opens an IA, though other threads were opening and closing theirs") {
    check_forks();
}

TEST_CASE("it does so under hooks, and with a mistake to report and a fabric cache to read") {
    const Setting hooks("DAPPLE_HOOKS", "trace");
    const Setting trace("DAPPLE_TRACE_FILE", "/dev/null");
    const Setting mistake("DAPPLE_SPIN_US", "many");
    const Setting cache("DAPPLE_FABRIC_CACHE", "/dev/null");
    const Complaints ignored;
    check_forks();
}

TEST_CASE("a program's own fork handlers may open an IA") {
    CHECK(succeeds_in_child([] {
        static bool all_well = true;
        const auto use = [] { all_well &= open_use_and_close(); };
        return pthread_atfork(use, use, use) == 0 && succeeds_in_child([] { return all_well; }) &&
               all_well;
    }));
}

}  // namespace
}  // namespace dapple::test
