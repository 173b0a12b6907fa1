// What a completion promises, which is what it does on InfiniBand.

#include <cstdio>

#include "test/api/peer.h"

namespace dapple::test {
namespace {

constexpr int kSuppress = DAT_COMPLETION_SUPPRESS_FLAG;

// If it is, the case says that it is skipped.
bool is_weak(const char* name) {
    if (device().iwarp) std::printf("SKIP %s: an iWARP device promises less\n", name);
    return device().iwarp;
}

// A short message, one that may go ahead of its receive, and one too long for any buffer.
std::vector<std::size_t> telling_sizes() {
    return {8, 20 * kKiB, device().emulated ? 300 * kKiB : 6 * kMiB};
}

TEST_CASE("completion: a write that succeeded is in place when another connection says so") {
    if (is_weak("a write is in place")) return;
    on_each_data_path([] {
        Pair pair;
        const Endpoint herald = pair.near.endpoint();
        const Endpoint audience = pair.far.endpoint();
        pair.join(herald, audience);
        const Region note = pair.far.region(8);
        const Region word = pair.near.region(8);
        for (const std::size_t size : telling_sizes()) {
            const Region source = pair.near.region(size);
            const Region sink = pair.far.region(size);
            for (unsigned pattern = 1; pattern <= 3; ++pattern) {
                source.fill(pattern);
                ok(audience.receive(note));
                ok(pair.client.write(source, sink.remote()));
                expect_success(pair.client.requests, 0);
                ok(herald.send(word, 0, kSuppress));
                expect_success(audience.receives, 0);
                // The end is the last to come, and the quickest to look at.
                REQUIRE(sink.from(size - 8).holds(pattern, size - 8));
                REQUIRE(sink.holds(pattern));
            }
        }
    });
}

TEST_CASE_FIXTURE(Pair, "completion: the requests before a refused one succeed") {
    if (is_weak("the requests before a refused one")) return;
    const Region source = near.region_with(1, 64);
    const Region echo = near.region(64);
    const Region sink = far.region(64);
    DAT_RMR_TRIPLET forbidden = sink.remote();
    forbidden.rmr_context ^= 0x5A5A00;
    ok(server.receive(far.region(64), 9));
    ok(client.write(source, sink.remote(), 1, kSuppress));
    ok(client.send(source, 2));
    ok(client.read(echo, sink.remote(), 3));
    expect_success(client.requests, 2);
    expect_success(client.requests, 3);
    ok(client.write(source, sink.remote(), 4, kSuppress));
    ok(client.write(source, sink.remote(), 5));
    ok(client.write(source, forbidden, 6, kSuppress));
    ok(client.write(source, sink.remote(), 7));
    expect_success(client.requests, 5);
    client.expect_refusal(6);
    expect_flush(client.requests, 7);
    expect_success(server.receives, 9);
    CHECK(echo.holds(1));
}

TEST_CASE("completion: a send does not succeed before its receive is posted") {
    if (is_weak("a send waits")) return;
    on_each_data_path([] {
        Pair pair;
        for (const std::size_t size : telling_sizes()) {
            ok(pair.client.send(pair.near.region_with(1, size), 1));
            expect_no_event(pair.client.requests);
            const Region sink = pair.far.region(size);
            ok(pair.server.receive(sink, 2));
            expect_success(pair.client.requests, 1);
            expect_success(pair.server.receives, 2);
            CHECK(sink.holds(1));
        }
    });
}

TEST_CASE("completion: endpoints that want no RDMA reads are promised the same") {
    if (is_weak("no reads")) return;
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.max_rdma_read_in = attributes.max_rdma_read_out = 0;
    Pair pair(attributes);
    const Region near = pair.near.region(8);
    const Region far = pair.far.region(8);
    ok(pair.client.send(near, 1));
    ok(pair.server.send(far, 1));
    for (const Endpoint& ep : {pair.client, pair.server}) expect_no_event(ep.requests);
    ok(pair.client.receive(pair.near.region(8)));
    ok(pair.server.receive(pair.far.region(8)));
    for (const Endpoint& ep : {pair.client, pair.server}) expect_success(ep.requests, 1);
}

TEST_CASE_FIXTURE(Pair, "completion: a graceful disconnect loses no send to a late receive") {
    if (is_weak("a graceful disconnect")) return;
    constexpr int kSends = 32;
    const Region source = near.region_with(1, kSends * kKiB);
    const Region sink = far.region(source.size);
    for (int i = 0; i < kSends; ++i) ok(client.send(source.part(i * kKiB, kKiB), i));
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
    for (int i = 0; i < kSends; ++i) {
        if (i == 8) pause_for(kSecond * 5 / 4);
        ok(server.receive(sink.part(i * kKiB, kKiB), i));
        expect_success(server.receives, i);
        expect_success(client.requests, i);
    }
    CHECK(sink.holds(1));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE("completion: a send that succeeded is received, though its sender then hangs up") {
    if (is_weak("a sender that hangs up")) return;
    on_each_data_path([] {
        Nodes nodes;
        for (const std::size_t size : telling_sizes()) {
            const Region source = nodes.near.region_with(1, size);
            for (const bool frees : {false, true}) {
                const Endpoint client = nodes.near.endpoint();
                const Endpoint server = nodes.far.endpoint();
                const Region sink = nodes.far.region(size);
                ok(server.receive(sink, 1));
                nodes.join(client, server);
                ok(client.send(source, 2));
                expect_success(client.requests, 2);
                ok(frees ? dat_ep_free(client.handle)
                         : dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
                server.expect_end();
                expect_success(server.receives, 1);
                CHECK(sink.holds(1));
            }
        }
    });
}

TEST_CASE("completion: a sender that exits at its last loses nothing, while it is being answered") {
    if (is_weak("a sender that exits")) return;
    constexpr std::size_t kSends = 48;
    constexpr std::size_t kSize = 16 * kKiB;
    Node node;
    Peer peer("hasty sender");
    const Endpoint ep = peer.accept(node);
    const Region sink = node.region(kSends * kSize);
    const Region answer = node.region(8);
    for (std::size_t i = 0; i < kSends; ++i) ok(ep.receive(sink.part(i * kSize, kSize), i));
    peer.tell(kSends);
    peer.tell(kSize);
    for (std::size_t i = 0; i < kSends; ++i) {
        expect_success(ep.receives, i);
        ok(ep.send(answer, 0, kSuppress));
    }
    CHECK(sink.holds(1));
    CHECK(peer.succeeded());
    ep.expect_end();
}

TEST_CASE("completion: a send that was received succeeds, though its receiver then exits") {
    if (is_weak("a receiver that exits")) return;
    Node node;
    for (const std::size_t size : telling_sizes()) {
        Peer peer("hasty receiver");
        const Endpoint ep = peer.accept(node);
        peer.tell(size);
        peer.hear<bool>();
        ok(ep.send(node.region(size), 1));
        expect_success(ep.requests, 1);
        CHECK(peer.succeeded());
    }
}

TEST_CASE_FIXTURE(Pair, "completion: a suppressed send that was received is not flushed") {
    if (is_weak("a suppressed send")) return;
    ok(server.receive(far.region(8), 1));
    ok(client.send(near.region(8), 2, kSuppress));
    expect_success(server.receives, 1);
    // A device that was asked for no completion learns of the success a little later.
    if (device().emulated) pause_for(kSecond / 2);
    ok(dat_ep_disconnect(server.handle, DAT_CLOSE_ABRUPT_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_no_event(client.requests);
}

// Sends wait at the server, whose own requests must all finish before it posts a receive.
void check_waiting_sends(std::size_t count, std::size_t size, bool shared) {
    INFO(count, " of ", size, " bytes, shared queue: ", shared);
    Nodes nodes;
    const DAT_SRQ_HANDLE srq = shared ? nodes.far.srq(8) : nullptr;
    const Endpoint client = nodes.near.endpoint();
    const Endpoint server = nodes.far.endpoint(endpoint_attributes(), srq);
    nodes.join(client, server);
    const Region source = nodes.near.region_with(1, size);
    const Region back = nodes.near.region(size);
    const Region late = nodes.far.region(size);
    const Region copy = nodes.far.region(size);
    ok(client.write(source, copy.remote(), 100));
    for (std::size_t i = 0; i < count; ++i) ok(client.send(source, i));
    ok(client.write(source, late.remote(), count));
    expect_success(client.requests, 100);
    pause_for(kMoment);

    copy.clear();
    ok(client.receive(back, 101));
    ok(server.read(copy, source.remote(), 1));
    ok(server.write(copy, back.remote(), 2, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    ok(server.send(copy, 3));
    for (int id = 1; id <= 3; ++id) expect_success(server.requests, id);
    expect_success(client.receives, 101);
    CHECK(back.holds(1));
    CHECK(late.is_clear());

    for (std::size_t i = 0; i < count; ++i) {
        copy.clear();
        DAT_LMR_TRIPLET sink = copy.local();
        ok(shared ? dat_srq_post_recv(srq, 1, &sink, cookie(i)) : server.receive(copy, i));
        expect_success(server.receives, i);
        expect_success(client.requests, i);
        REQUIRE(copy.holds(1));
    }
    expect_success(client.requests, count);
    CHECK(late.holds(1));
}

TEST_CASE("completion: a waiting send holds up only its sender's later requests") {
    if (is_weak("a waiting send")) return;
    on_each_data_path([] {
        for (const bool shared : {false, true}) {
            check_waiting_sends(2, telling_sizes().back(), shared);
            check_waiting_sends(rounds(60), 100 * kKiB, shared);
            check_waiting_sends(rounds(60), 8, shared);
        }
    });
}

// Were each refusal to wait for room, they would outlast the watchdog.
TEST_CASE("completion: a queue of suppressed sends to a stopped peer refuses at once") {
    if (is_weak("a stalled queue")) return;
    Node node;
    const Peer peer("idler");
    const Endpoint ep = peer.accept(node);
    const Region source = node.region(8);
    peer.hear<DAT_RMR_TRIPLET>();
    peer.stop();
    while (ep.send(source, 0, kSuppress) == DAT_SUCCESS) continue;
    for (int i = 0; i < 2000; ++i) fails(ep.send(source, 0, kSuppress), DAT_INSUFFICIENT_RESOURCES);
}

TEST_CASE_FIXTURE(Nodes, "completion: a burst of suppressed sends finds room for each") {
    if (is_weak("a burst of suppressed sends")) return;
    DAT_EP_ATTR shallow = endpoint_attributes();
    shallow.max_request_dtos = 4;
    const Endpoint client = near.endpoint(shallow);
    const Endpoint server = far.endpoint();
    const Region source = near.region(8);
    const Region sink = far.region(8);
    join(client, server);
    for (int i = 0; i < 60; ++i) ok(server.receive(sink, i));
    // A post waits only so long for a peer, and a busy host may keep that from running.
    int refusals = 0;
    for (int i = 0; i < 60; ++i) {
        const auto post = [&] { return client.send(source, i, kSuppress) == DAT_SUCCESS; };
        if (post()) continue;
        ++refusals;
        REQUIRE(eventually(post));
    }
    CHECK(refusals < 5);
    for (int i = 0; i < 60; ++i) expect_success(server.receives, i);
}

}  // namespace
}  // namespace dapple::test
