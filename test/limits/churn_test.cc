// Making and freeing objects for ever takes no more memory than doing it for a while.

#include <malloc.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

// A freed handle waits behind 1,024 others before its memory is used again.
constexpr int kWarmingRounds = 1100;
// malloc's smallest block.
constexpr std::ptrdiff_t kLeastLeak = 32;

std::ptrdiff_t heap_bytes() {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<std::ptrdiff_t>(heap.uordblks + heap.hblkhd);
}

// Lists also grow at moments of their own, so one steady stretch of three is enough.
void check_steady(const std::function<void()>& round) {
    const int stretch = rounds(2000);
    for (int i = 0; i < kWarmingRounds; ++i) round();
    std::ptrdiff_t growth = stretch * kLeastLeak;
    for (int tries = 0; tries < 3 && growth >= stretch * kLeastLeak / 4; ++tries) {
        const std::ptrdiff_t before = heap_bytes();
        for (int i = 0; i < stretch; ++i) round();
        growth = heap_bytes() - before;
    }
    CHECK(growth < stretch * kLeastLeak / 4);
}

// A thousand connections or IAs take minutes in the guest.
bool takes_too_long(const char* what) {
    if (!device().emulated) return false;
    if (std::getenv("DAT_TEST_THOROUGH") == nullptr) {
        std::printf("SKIP churning %s: in the guest it needs DAT_TEST_THOROUGH=1\n", what);
        return true;
    }
    alarm(0);  // the watchdog's
    return false;
}

constexpr int kChurnStreams = DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG;

TEST_CASE_FIXTURE(Node, "an EP that is freed with a receive posted leaves nothing behind") {
    const DAT_EVD_HANDLE events = evd(kChurnStreams);
    const Region sink = region(8);
    std::uint64_t posted = 0;
    std::uint64_t taken = 0;
    const auto free_one = [&] {
        const Endpoint ep = endpoint_on(events);
        ok(ep.receive(sink, posted++));
        ok(dat_ep_free(ep.handle));
    };
    const auto round = [&] {
        free_one();
        expect_flush(events, taken++);
    };
    check_steady(round);

    INFO("with an EVD that never becomes empty");
    for (int i = 0; i < 5; ++i) free_one();
    check_steady(round);

    INFO("with an EVD that is never read");
    check_steady([&] { ok(dat_ep_free(endpoint_on(events).handle)); });
    while (taken != posted) expect_flush(events, taken++);
}

TEST_CASE_FIXTURE(Nodes, "nor does a connection, with its requests and its SRQ's receives") {
    if (takes_too_long("connections")) return;
    const DAT_EVD_HANDLE near_events = near.evd(kChurnStreams);
    const DAT_EVD_HANDLE far_events = far.evd(kChurnStreams);
    const DAT_EVD_HANDLE requests = near.evd(DAT_EVD_DTO_FLAG);
    const DAT_EVD_HANDLE receives = far.evd(DAT_EVD_DTO_FLAG);
    const DAT_SRQ_HANDLE srq = far.srq(8);
    const DAT_EP_ATTR attributes = endpoint_attributes();
    const Region source = near.region(8);
    DAT_LMR_TRIPLET sink = far.region(8).local();
    const Listener listener = far.listen();

    // Each round leaves its two completions for the next to take.
    std::uint64_t id = 0;
    const auto converse = [&] {
        Endpoint client{.connections = near_events};
        Endpoint server{.connections = far_events};
        ok(dat_ep_create(near.ia, near.pz, requests, requests, near_events, &attributes,
                         &client.handle));
        ok(dat_ep_create_with_srq(far.ia, far.pz, receives, receives, far_events, srq, &attributes,
                                  &server.handle));
        ok(dat_srq_post_recv(srq, 1, &sink, cookie(id)));
        ok(client.connect(listener));
        ok(dat_cr_accept(listener.next_request(), server.handle, 0, nullptr));
        client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        ok(client.send(source, id++));
        ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
        client.expect_end();
        server.expect_end();
        expect_async(far.async, DAT_ASYNC_ERROR_EP_BROKEN, server.handle);
        ok(dat_ep_free(client.handle));
        ok(dat_ep_free(server.handle));
    };
    converse();
    check_steady([&] {
        converse();
        expect_success(requests, id - 2);
        expect_success(receives, id - 2);
    });
}

TEST_CASE("nor does an IA, with whatever it still has") {
    if (takes_too_long("IAs")) return;
    check_steady([] {
        Node node;
        ok(node.endpoint().receive(node.region(8)));
        node.listen();
    });
}

}  // namespace
}  // namespace dapple::test
