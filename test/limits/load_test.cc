// Each case runs at a tenth of its size and then in full, and prints what both cost.

#include <cstdio>
#include <cstring>
#include <ctime>

#include "test/api/peer.h"
#include "test/limits/usage.h"

namespace dapple::test {
namespace {

// `load` builds up that many things, calls `at_peak`, and checks them.
using Load = std::function<void(std::size_t count, const std::function<void()>& at_peak)>;

void run_at_two_sizes(const char* what, std::size_t full, std::size_t most_bytes_each,
                      const Load& load) {
    for (const std::size_t count : {full / 10, full}) {
        const std::size_t resident = resident_bytes();
        const std::clock_t start = std::clock();
        std::size_t bytes = 0;
        load(count, [&] { bytes = std::max(resident_bytes(), resident) - resident; });
        const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
        std::printf("%8zu %-12s %7.3f us of CPU and %5zu bytes each\n", count, what,
                    seconds * 1e6 / static_cast<double>(count), bytes / count);
        CHECK(bytes <= count * most_bytes_each + 2 * kMiB);
    }
}

void take_connections(std::size_t count, const std::function<void()>& at_peak) {
    Node node;
    Peer peer("crowd");
    const Listener listener = node.listen(DAT_PSP_CONSUMER_FLAG, 8);
    const DAT_EVD_HANDLE events =
        node.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, static_cast<DAT_COUNT>(count));
    const Region words = node.region(8 * count);
    peer.tell(listener);
    peer.tell(count);
    peer.tell(count * 2 / 5);

    for (std::size_t accepted = 0; accepted < count;) {
        // None is answered until the whole burst has been sent.
        for (auto left = peer.hear<std::size_t>(); left > 0; --left, ++accepted) {
            const DAT_CR_HANDLE request = listener.next_request();
            std::size_t number = 0;
            std::memcpy(&number, query_cr(request).private_data, sizeof number);
            REQUIRE(number < count);
            const Endpoint ep = node.endpoint_on(events);
            ok(ep.receive(words.part(8 * number, 8), number));
            ok(dat_cr_accept(request, ep.handle, 0, nullptr));
        }
    }
    std::size_t messages = 0;
    for (std::size_t i = 0; i < 2 * count; ++i) {
        const DAT_EVENT event = next_event(events);
        if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) continue;
        REQUIRE(event.event_number == DAT_DTO_COMPLETION_EVENT);
        ++messages;
    }
    at_peak();
    CHECK(messages == count);
    for (std::size_t i = 0; i < count; ++i) REQUIRE(words.part(8 * i, 8).word() == i + 1);

    peer.tell(true);
    CHECK(peer.succeeded());
    for (std::size_t i = 0; i < count; ++i) {
        const DAT_EVENT_NUMBER number = next_event(events).event_number;
        REQUIRE(
            (number == DAT_CONNECTION_EVENT_DISCONNECTED || number == DAT_CONNECTION_EVENT_BROKEN));
    }
}

TEST_CASE("10,000 connections in one process, from bursts of 4,000 at one PSP") {
    constexpr std::size_t kConnections = 10'000;
    if (allow_all_descriptors() < kConnections + 100) {
        std::puts("SKIP 10,000 connections: the hard limit on open files is too low");
        return;
    }
    const Census before = Census::take();
    run_at_two_sizes("connections", kConnections, 64 * kKiB, take_connections);
    CHECK(eventually([&] { return Census::take() == before; }));
}

TEST_CASE("100,000 regions, each with a key that works") {
    run_at_two_sizes("regions", 100'000, kKiB, [](std::size_t count, const auto& at_peak) {
        Pair pair;
        const Region source = pair.near.region_with(1, 8 * count);
        const Bytes sink = pair.far.allocate(source.size);
        std::vector<Region> regions;
        regions.reserve(count);
        for (std::size_t i = 0; i < count; ++i)
            regions.push_back(pair.far.enrol({sink.data + 8 * i, 8}));
        at_peak();

        for (std::size_t i = 0; i < count; ++i) {
            const bool is_awaited = i % 32 == 31;
            ok(pair.client.write(source.part(8 * i, 8), regions[i].remote(), i,
                                 is_awaited ? 0 : DAT_COMPLETION_SUPPRESS_FLAG));
            if (is_awaited) expect_success(pair.client.requests, i);
        }
        pair.expect_traffic(pair.client, pair.server);
        CHECK(sink.holds(1));
        for (const Region& region : regions) ok(dat_lmr_free(region.lmr));
    });
}

TEST_CASE("an EVD of a million events fills, grows, and gives them back in order") {
    run_at_two_sizes("events", 1'000'000, 256, [](std::size_t count, const auto& at_peak) {
        const Node node;
        const auto length = static_cast<DAT_COUNT>(count);
        const DAT_EVD_HANDLE evd = node.evd(DAT_EVD_SOFTWARE_FLAG, length);
        std::size_t posted = 0;
        while (post_software(evd, posted) == DAT_SUCCESS) ++posted;
        CHECK(posted == count);
        ok(dat_evd_resize(evd, length + 1));
        ok(post_software(evd, posted++));
        at_peak();

        std::size_t taken = 0;
        DAT_EVENT event{};
        while (dat_evd_dequeue(evd, &event) == DAT_SUCCESS && software_value(event) == taken)
            ++taken;
        CHECK(taken == posted);
    });
}

}  // namespace
}  // namespace dapple::test
