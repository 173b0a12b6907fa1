// Programs with handlers of their own, set up so that system calls fail with EINTR.

#include <csignal>
#include <ctime>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

volatile std::sig_atomic_t signals_taken = 0;

// While it lives, the process gets a signal at that interval.
class Pestering {
public:
    explicit Pestering(DAT_TIMEOUT interval) {
        struct sigaction action {};
        action.sa_handler = [](int) { signals_taken = 1; };
        REQUIRE(sigaction(SIGUSR1, &action, nullptr) == 0);
        sigevent how{.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_SIGNAL};
        REQUIRE(timer_create(CLOCK_MONOTONIC, &how, &timer_) == 0);
        const timespec period{0, long{interval} * 1000};
        const itimerspec schedule{period, period};
        signals_taken = 0;
        REQUIRE(timer_settime(timer_, 0, &schedule, nullptr) == 0);
    }
    Pestering(const Pestering&) = delete;
    ~Pestering() {
        timer_delete(timer_);
        CHECK(signals_taken == 1);
    }

private:
    timer_t timer_{};
};

TEST_CASE_FIXTURE(Node, "signals: one ends a wait for completions, and no other wait") {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    const DAT_EVD_HANDLE completions = evd(DAT_EVD_DTO_FLAG);
    const DAT_EVD_HANDLE others = evd(DAT_EVD_SOFTWARE_FLAG);
    const Pestering pestering(kMoment / 10);
    fails(dat_evd_wait(completions, kPatience, 1, &event, &more), DAT_INTERRUPTED_CALL);

    // The time-out neither comes early nor starts again.
    const std::uint64_t start = now_us();
    fails(dat_evd_wait(others, 3 * kMoment, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
    CHECK(now_us() - start >= 3 * kMoment);
}

TEST_CASE("signals: a storm of them disturbs no set-up, transfer or close") {
    const auto await_success = [](DAT_EVD_HANDLE evd) {
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        DAT_RETURN status = DAT_SUCCESS;
        do {
            status = dat_evd_wait(evd, kPatience, 1, &event, &more);
        } while (DAT_GET_TYPE(status) == DAT_INTERRUPTED_CALL);
        ok(status);
        REQUIRE(event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS);
    };
    const Pestering pestering(device().emulated ? 2000 : 100);
    for (int round = 0; round < rounds(10); ++round) {
        Pair pair;
        for (const std::size_t size : {std::size_t{8}, 300 * kKiB}) {
            const Region sink = pair.far.region(size);
            ok(pair.server.receive(sink));
            ok(pair.client.send(pair.near.region_with(round, size)));
            await_success(pair.server.receives);
            await_success(pair.client.requests);
            CHECK(sink.holds(round));
        }
        ok(dat_ep_disconnect(pair.client.handle, DAT_CLOSE_GRACEFUL_FLAG));
        pair.client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        pair.server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

}  // namespace
}  // namespace dapple::test
