// A target that has been polling is not woken for a request. If it has made its last poll, the
// request must still land, with no timer and no further call on either side.

#include <atomic>
#include <random>

#include "test/faults/child.h"
#include "test/stopped_clock.h"

namespace dapple::test {
namespace {

// In a frame, beside it, in several frames, and offered for a direct copy.
constexpr std::size_t kSizes[] = {8, 1000, 100 * kKiB, kMiB};

struct Deserted : Pair {
    Deserted() {
        expect_traffic(client, server);
        poll_until_trusted(server.receives);
    }
};

TEST_CASE("recall: a write to a target that has stopped polling lands within its post") {
    for (const std::size_t size : kSizes) {
        CAPTURE(size);
        Deserted pair;
        const Region source = pair.near.region_with(1, size);
        const Region sink = pair.far.region(size);
        ok(pair.client.write(source, sink.remote(), 7));
        CHECK(sink.holds(1));
        expect_success(pair.client.requests, 7);
    }
}

TEST_CASE("recall: so does a read") {
    for (const std::size_t size : kSizes) {
        CAPTURE(size);
        Deserted pair;
        const Region source = pair.far.region_with(2, size);
        const Region sink = pair.near.region(size);
        ok(pair.client.read(sink, source.remote(), 7));
        CHECK(sink.holds(2));
        expect_success(pair.client.requests, 7);
    }
}

TEST_CASE("recall: a target that polls again does not place the write again") {
    for (const std::size_t size : kSizes) {
        CAPTURE(size);
        Deserted pair;
        const Region source = pair.near.region_with(1, size);
        const Region sink = pair.far.region(size);
        ok(pair.client.write(source, sink.remote()));
        expect_success(pair.client.requests, 0);
        sink.clear();
        poll_until_trusted(pair.server.receives);
        pair.expect_traffic(pair.client, pair.server);
        CHECK(sink.is_clear());
    }
}

TEST_CASE("recall: where nothing can be recalled, the target is woken") {
    on_each_data_path([] {
        Deserted pair;
        const Region source = pair.near.region_with(1, 64);
        const Region sink = pair.far.region(64);
        const Region word = pair.far.region(8);
        const Region result = pair.near.region(8);
        ok(pair.client.write(source, sink.remote()));
        CHECK(eventually([&] { return sink.holds(1); }));
        poll_until_trusted(pair.server.receives);
        ok(pair.client.fetch_add(result, word.remote(), 5));
        CHECK(eventually([&] { return word.word() == 5; }));
    });
}

TEST_CASE_FIXTURE(Deserted, "recall: a write does not overtake a send that the target has left") {
    const Region source = near.region_with(1, 64);
    const Region message = far.region(64);
    const Region flag = far.region(64);
    ok(server.receive(message));
    ok(client.send(source));
    ok(client.write(source, flag.remote()));
    REQUIRE(eventually([&] { return flag.holds(1); }));
    CHECK(message.holds(1));
}

TEST_CASE("recall: a target that is stopped while it seems to poll gets its write") {
    Child target([](const Channel& parent) {
        Node node;
        const Endpoint ep = accept_from(parent, node);
        const Region sink = node.region(64);
        poll_until_trusted(ep.receives);
        parent.tell(sink.remote());
        parent.hear<bool>();
        REQUIRE(sink.holds(1));
    });
    Node node;
    const Endpoint ep = connect_to(target, node);
    const auto sink = target.hear<DAT_RMR_TRIPLET>();
    target.stop();
    ok(ep.write(node.region_with(1, 64), sink));
    expect_success(ep.requests, 0);
    target.resume();
    target.tell(true);
    CHECK(target.succeeded());
}

// Recalls race with the target's return, at every place in the ring.
TEST_CASE("recall: each write lands once and in order, at a target that polls in spurts") {
    on_each_data_path([] {
        Deserted pair;
        const Region sources = pair.near.region(3 * 4 * kKiB);
        const Region sink = pair.far.region(4 * kKiB);
        const Region echo = pair.near.region(4 * kKiB);
        std::atomic<bool> is_over = false;
        const Task target([&] {
            std::minstd_rand dice(1);
            for (DAT_EVENT event; !is_over;) {
                for (auto polls = dice() % 100; polls != 0; --polls) {
                    const StoppedClock stopped;
                    dat_evd_dequeue(pair.server.receives, &event);
                }
                for (const auto end = now_us() + dice() % 12; now_us() < end;) continue;
            }
            return DAT_SUCCESS;
        });

        std::minstd_rand dice(2);
        unsigned faults = 0;
        for (unsigned round = 0; round < 5000 && faults == 0; ++round) {
            const std::size_t size = dice() % 2 == 0 ? 8 + dice() % 32 : 8 + dice() % 4000;
            const Region part = sink.part(0, size);
            faults += sink.is_clear() ? 0 : 1;
            const unsigned writes = 1 + dice() % 3;
            for (unsigned i = 1; i <= writes; ++i) {
                const Region source = sources.part((i - 1) * 4 * kKiB, size);
                source.fill(round + i);
                faults += pair.client.write(source, part.remote()) == DAT_SUCCESS ? 0 : 1;
            }
            faults += pair.client.read(echo.part(0, size), part.remote()) == DAT_SUCCESS ? 0 : 1;
            for (unsigned i = 0; i <= writes; ++i) expect_success(pair.client.requests, 0);
            faults +=
                part.holds(round + writes) && echo.part(0, size).holds(round + writes) ? 0 : 1;
            part.clear();
        }
        is_over = true;
        CHECK(faults == 0);
    });
}

}  // namespace
}  // namespace dapple::test
