// A C++ program's exceptions, allocator and destructors are its own, whatever the library does.
// It uses little of the standard library, so that it runs on old releases of that.

#include <dat2/udat.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>
#include <string_view>

namespace {

#define REQUIRE(condition) require(condition, #condition)

void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "failed: %s\n", what);
    std::exit(1);
}

DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
std::atomic<int> allocations = 0;
int destructions = 0;

// Inside the library, this is an exception.
void be_refused() { REQUIRE(DAT_GET_TYPE(dat_pz_create(ia, nullptr)) == DAT_INVALID_PARAMETER); }

struct CallsWhenDestroyed {
    ~CallsWhenDestroyed() {
        const int in_flight = std::uncaught_exceptions();
        be_refused();
        REQUIRE(std::uncaught_exceptions() == in_flight);
        ++destructions;
    }
};

void throw_around_calls() {
    try {
        const CallsWhenDestroyed local;
        throw std::runtime_error("the program's");
    } catch (const std::exception&) {
        be_refused();
        throw;
    }
}

void* wait_for_ever(void* evd) {
    const CallsWhenDestroyed local;
    DAT_EVENT event;
    DAT_COUNT more = 0;
    try {
        dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
    } catch (...) {
        ++destructions;
        throw;
    }
    return nullptr;
}

}  // namespace

[[gnu::visibility("default")]] void* operator new(std::size_t size) {
    ++allocations;
    return std::malloc(size);
}
[[gnu::visibility("default")]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::visibility("default")]] void operator delete(void* memory, std::size_t) noexcept {
    std::free(memory);
}

int main() {
    char name[] = "dapple-shm";
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    const int allocations_before = allocations;
    REQUIRE(dat_ia_open(name, 8, &async, &ia) == DAT_SUCCESS);
    REQUIRE(dat_evd_create(ia, 8, nullptr, DAT_EVD_SOFTWARE_FLAG, &evd) == DAT_SUCCESS);
    REQUIRE(allocations == allocations_before);

    pthread_t waiter{};
    void* result = nullptr;
    REQUIRE(pthread_create(&waiter, nullptr, wait_for_ever, evd) == 0);
    REQUIRE(pthread_cancel(waiter) == 0);
    REQUIRE(pthread_join(waiter, &result) == 0);
    REQUIRE(result == PTHREAD_CANCELED);
    REQUIRE(destructions == 2);

    try {
        throw_around_calls();
    } catch (const std::runtime_error& error) {
        REQUIRE(std::string_view(error.what()) == "the program's");
    }
    REQUIRE(destructions == 3);
    REQUIRE(std::uncaught_exceptions() == 0);
    REQUIRE(dat_evd_free(evd) == DAT_SUCCESS);
    REQUIRE(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS);
}
