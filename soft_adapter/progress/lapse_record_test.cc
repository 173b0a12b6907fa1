#include "soft_adapter/progress/lapse_record.h"

#include <doctest/doctest.h>

namespace dapple::soft {
namespace {

using namespace std::chrono_literals;

struct Program {
    void come_back_after(Clock::duration delay) {
        const Deadline lapse = now + 1ms;
        now = lapse + delay;
        record.note_return(lapse, now);
    }
    Clock::duration sit_out_ban() {
        const Deadline began = now;
        while (!record.allows_lease(now)) now += 100us;
        return now - began;
    }
    Clock::duration earn_ban() {
        come_back_after(10us);
        come_back_after(10us);
        return sit_out_ban();
    }

    LapseRecord record;
    Deadline now{1h};
};

TEST_CASE_FIXTURE(Program, "a program that computes between its polls is always given a lease") {
    for (int i = 0; i < 10; ++i) {
        come_back_after(1ms);
        CHECK(record.allows_lease(now));
        CHECK(record.shortest_lease() == LapseRecord::kShortestLease);
    }
}

TEST_CASE_FIXTURE(Program, "one prompt return lengthens the next lease, and may be chance") {
    for (int i = 0; i < 3; ++i) {
        come_back_after(10us);
        CHECK(record.allows_lease(now));
        CHECK(record.shortest_lease() == 2 * LapseRecord::kShortestLease);
        come_back_after(1ms);
    }
}

TEST_CASE_FIXTURE(Program, "bans double while the program keeps waiting for leases to end") {
    for (const auto ban : {2ms, 4ms, 8ms, 16ms, 16ms}) CHECK(earn_ban() == ban);
    now += 1s;
    CHECK(earn_ban() == 2ms);
}

}  // namespace
}  // namespace dapple::soft
