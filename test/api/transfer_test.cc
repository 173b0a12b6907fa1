// Sends, RDMA writes and RDMA reads.

#include <algorithm>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

enum class Kind { send, write, read };
constexpr Kind kKinds[] = {Kind::send, Kind::write, Kind::read};

// On both sides of every size at which an adapter changes its protocol.
constexpr std::size_t kSizes[] = {0,
                                  1,
                                  7,
                                  8,
                                  9,
                                  40,
                                  41,
                                  80,
                                  81,
                                  512,
                                  513,
                                  4 * kKiB,
                                  4 * kKiB + 1,
                                  32 * kKiB - 1,
                                  32 * kKiB,
                                  32 * kKiB + 1,
                                  64 * kKiB,
                                  256 * kKiB - 1,
                                  256 * kKiB,
                                  256 * kKiB + 1,
                                  3 * kMiB + 5};
constexpr std::size_t kMargin = 64;

std::vector<DAT_LMR_TRIPLET> triplets(const std::vector<Region>& parts) {
    std::vector<DAT_LMR_TRIPLET> result;
    result.reserve(parts.size());
    for (const Region& part : parts) result.push_back(part.local());
    return result;
}

// Moves `size` bytes and checks the completions. For RDMA, the far side has a single part.
void move(const Pair& pair, Kind kind, const std::vector<Region>& near_parts,
          const std::vector<Region>& far_parts, std::size_t size) {
    std::vector<DAT_LMR_TRIPLET> local = triplets(near_parts);
    std::vector<DAT_LMR_TRIPLET> receive = triplets(far_parts);
    const DAT_RMR_TRIPLET remote = far_parts[0].remote();
    const DAT_EP_HANDLE ep = pair.client.handle;
    DAT_DTOS operation = DAT_DTO_SEND;
    if (kind == Kind::send) {
        ok(dat_ep_post_recv(pair.server.handle, receive.size(), receive.data(), cookie(~size),
                            kNoFlags));
        ok(dat_ep_post_send(ep, local.size(), local.data(), cookie(size), kNoFlags));
    } else if (kind == Kind::write) {
        operation = DAT_DTO_RDMA_WRITE;
        ok(dat_ep_post_rdma_write(ep, local.size(), local.data(), cookie(size), &remote, kNoFlags));
    } else {
        operation = DAT_DTO_RDMA_READ;
        ok(dat_ep_post_rdma_read(ep, local.size(), local.data(), cookie(size), &remote, kNoFlags));
    }
    // The triplets are the program's again as soon as the post returns.
    std::ranges::fill(local, DAT_LMR_TRIPLET{});
    std::ranges::fill(receive, DAT_LMR_TRIPLET{});

    const Completion done = expect_success(pair.client.requests, size);
    CHECK(done.ep_handle == ep);
    CHECK(done.operation == operation);
    CHECK(done.transfered_length == size);
    if (kind == Kind::send) {
        const Completion received = expect_success(pair.server.receives, ~size);
        CHECK(received.ep_handle == pair.server.handle);
        CHECK(received.operation == DAT_DTO_RECEIVE);
        CHECK(received.transfered_length == size);
    } else if (kind == Kind::write && device().iwarp) {
        // A message behind the write shows that it has been placed.
        ok(dat_ep_post_recv(pair.server.handle, 0, nullptr, cookie(0), kNoFlags));
        ok(dat_ep_post_send(ep, 0, nullptr, cookie(0), DAT_COMPLETION_SUPPRESS_FLAG));
        expect_success(pair.server.receives, 0);
    }
}

void check_every_size(Kind kind) {
    Pair pair;
    const Region near_memory = pair.near.region(4 * kMiB);
    const Region far_memory = pair.far.region(4 * kMiB);
    unsigned pattern = 0;
    for (const std::size_t size : kSizes) {
        for (const bool aligned : {true, false}) {
            if (aligned && size > kMiB) continue;
            INFO(size, " bytes, aligned: ", aligned);
            const Region near_part = near_memory.part(kMargin + (aligned ? 0 : 3), size);
            const Region far_part = far_memory.part(kMargin + (aligned ? 0 : 13), size);
            const Region& source = kind == Kind::read ? far_part : near_part;
            const Region& sink = kind == Kind::read ? near_part : far_part;
            source.fill(++pattern);
            move(pair, kind, {near_part}, {far_part}, size);
            CHECK(sink.holds(pattern));
            CHECK(Bytes{sink.data - kMargin, kMargin}.is_clear());
            CHECK(Bytes{sink.data + size, kMargin}.is_clear());
            sink.clear();
        }
    }
}

TEST_CASE("transfer: sends of every size") {
    on_each_data_path([] { check_every_size(Kind::send); });
}

TEST_CASE("transfer: RDMA writes of every size") {
    on_each_data_path([] { check_every_size(Kind::write); });
}

TEST_CASE("transfer: RDMA reads of every size") {
    on_each_data_path([] { check_every_size(Kind::read); });
}

// Parts of these lengths, each in a region of its own.
std::vector<Region> scatter(Node& node, const std::vector<std::size_t>& lengths) {
    std::vector<Region> parts;
    parts.reserve(lengths.size());
    for (const std::size_t length : lengths)
        parts.push_back(node.region(length + 2).part(1, length));
    return parts;
}

TEST_CASE("transfer: segments are gathered and scattered in order") {
    on_each_data_path([] {
        Pair pair;
        for (const std::size_t size : {std::size_t{20}, 3 * kKiB, 70 * kKiB, 600 * kKiB + 1}) {
            for (const Kind kind : kKinds) {
                INFO(size, " bytes, kind ", kind);
                std::vector<std::size_t> near_lengths = {1, size / 3, 0, size - size / 3 - 1};
                std::vector<std::size_t> far_lengths = {size};
                if (kind == Kind::send) far_lengths = {size / 2, 5, size - size / 2 - 8, 3};
                if (kind == Kind::read && endpoint_attributes().max_rdma_read_iov < 4) {
                    near_lengths = {size};
                }
                const std::vector<Region> near_parts = scatter(pair.near, near_lengths);
                const std::vector<Region> far_parts = scatter(pair.far, far_lengths);

                std::size_t offset = 0;
                for (const Region& part : kind == Kind::read ? far_parts : near_parts) {
                    part.fill(size, offset);
                    offset += part.size;
                }
                move(pair, kind, near_parts, far_parts, size);
                offset = 0;
                for (const Region& part : kind == Kind::read ? near_parts : far_parts) {
                    CHECK(part.holds(size, offset));
                    CHECK(Bytes{part.data + part.size, 1}.is_clear());
                    offset += part.size;
                }
            }
        }
    });
}

TEST_CASE_FIXTURE(Pair, "transfer: room to spare is left alone") {
    for (const Kind kind : kKinds) {
        INFO("kind ", kind);
        const bool reading = kind == Kind::read;
        const Region source = (reading ? far : near).region_with(1, 100);
        const Region sink = (reading ? near : far).region(300);
        move(*this, kind, {reading ? sink : source}, {reading ? source : sink}, 100);
        CHECK(sink.part(0, 100).holds(1));
        CHECK(sink.from(100).is_clear());
    }
}

TEST_CASE_FIXTURE(Pair, "transfer: a message may have no segments") {
    ok(dat_ep_post_recv(server.handle, 0, nullptr, cookie(1), kNoFlags));
    ok(dat_ep_post_send(client.handle, 0, nullptr, cookie(2), kNoFlags));
    CHECK(expect_success(server.receives, 1).transfered_length == 0);
    CHECK(expect_success(client.requests, 2).transfered_length == 0);
}

TEST_CASE("transfer: a message too long for its receive breaks the connection") {
    on_each_data_path([] {
        Nodes nodes;
        for (const std::size_t size : {std::size_t{16}, 300 * kKiB}) {
            INFO(size, " bytes");
            const Endpoint client = nodes.near.endpoint();
            const Endpoint server = nodes.far.endpoint();
            nodes.join(client, server);
            const Region sink = nodes.far.region(size + kMargin);
            ok(server.receive(sink.part(0, size - 1), 1));
            ok(server.receive(sink, 2));
            ok(client.send(nodes.near.region_with(1, size), 3));

            const DAT_DTO_COMPLETION_STATUS status = expect_completion(server.receives, 1).status;
            // Soft-RoCE calls it an error of the queue pair.
            CHECK((device().emulated ? status != DAT_DTO_SUCCESS
                                     : status == DAT_DTO_ERR_LOCAL_LENGTH));
            expect_flush(server.receives, 2);
            server.expect_broken();
            expect_completion(client.requests, 3);
            client.expect_end();
            CHECK(sink.from(size - 1).is_clear());
        }
    });
}

TEST_CASE("transfer: a send waits for its receive, and does not block the peer's read") {
    on_each_data_path([] {
        Pair pair;
        for (const std::size_t size : {std::size_t{8}, 20 * kKiB, kMiB}) {
            INFO(size, " bytes");
            const Region source = pair.near.region_with(1, size);
            ok(pair.client.send(source, 1));
            if (device().early_send_breaks) return pair.client.expect_end();
            expect_no_event(pair.server.receives);

            const Region copy = pair.far.region(size);
            ok(pair.server.read(copy, source.remote(), 2));
            expect_success(pair.server.requests, 2);

            const Region sink = pair.far.region(size);
            ok(pair.server.receive(sink, 3));
            expect_success(pair.server.receives, 3);
            expect_success(pair.client.requests, 1);
            CHECK(sink.holds(1));
            CHECK(copy.holds(1));
        }
    });
}

TEST_CASE("transfer: operations of mixed sizes take effect and complete in posting order") {
    on_each_data_path([] {
        Pair pair;
        const Region big = pair.near.region_with(1, 400 * kKiB);
        const Region small = pair.near.region_with(2, 24);
        const Region echo = pair.near.region(big.size);
        const Region target = pair.far.region(big.size);
        const Region note = pair.far.region(small.size);
        for (int lap = 0; lap < rounds(20); ++lap) {
            target.clear();
            echo.clear();
            ok(pair.server.receive(note));
            ok(pair.client.write(big, target.remote(), 1));
            ok(pair.client.write(small, target.from(big.size - 24).remote(), 2));
            ok(pair.client.read(echo, target.remote(), 3));
            ok(pair.client.send(small, 4));
            expect_success(pair.server.receives, 0);
            REQUIRE(target.from(big.size - 24).holds(2));
            for (int id = 1; id <= 4; ++id) expect_success(pair.client.requests, id);
            REQUIRE(echo.part(0, big.size - 24).holds(1));
            REQUIRE(echo.from(big.size - 24).holds(2));
        }
        expect_no_event(pair.server.requests);
    });
}

TEST_CASE("transfer: a fence holds a send until the read before it has finished") {
    on_each_data_path([] {
        Pair pair;
        for (const std::size_t size : {std::size_t{16}, 500 * kKiB}) {
            const Region original = pair.far.region_with(1, size);
            const Region relay = pair.near.region(size);
            const Region returned = pair.far.region(size);
            ok(pair.server.receive(returned));
            ok(pair.client.read(relay, original.remote()));
            ok(pair.client.send(relay, 0, DAT_COMPLETION_BARRIER_FENCE_FLAG));
            expect_success(pair.server.receives, 0);
            CHECK(returned.holds(1));
        }
    });
}

TEST_CASE_FIXTURE(Pair, "transfer: reads finish behind a fenced send that had to be sent again") {
    const Region source = far.region_with(1, 64);
    const Region sink = near.region(source.size);
    const Region message = far.region(source.size);
    if (device().early_send_breaks) ok(server.receive(message));
    ok(client.send(near.region_with(2, message.size), 0, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    ok(client.read(sink, source.remote(), 1));
    ok(client.read(sink, source.remote(), 2, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    pause_for(kMoment);
    if (!device().early_send_breaks) ok(server.receive(message));

    for (int id = 0; id < 3; ++id) expect_success(client.requests, id);
    expect_success(server.receives, 0);
    CHECK(message.holds(2));
    CHECK(sink.holds(1));
}

TEST_CASE_FIXTURE(Pair, "transfer: more reads than may be in progress are queued") {
    const Region source = far.region_with(1, 40 * kKiB);
    const Region sink = near.region(source.size);
    for (int i = 0; i < 40; ++i) {
        ok(client.read(sink.part(i * kKiB, kKiB), source.part(i * kKiB, kKiB).remote(), i));
    }
    for (int i = 0; i < 40; ++i) expect_success(client.requests, i);
    CHECK(sink.holds(1));
}

TEST_CASE_FIXTURE(Pair, "transfer: suppressed successes are silent and make room by themselves") {
    constexpr int kWrites = 500;
    const Region source = near.region_with(1, kWrites);
    const Region sink = far.region(kWrites);
    const auto write = [&](int i, int flags) {
        return eventually([&] {
            return client.write(source.part(i, 1), sink.part(i, 1).remote(), i, flags) ==
                   DAT_SUCCESS;
        });
    };
    for (int i = 1; i < kWrites; ++i) REQUIRE(write(i, DAT_COMPLETION_SUPPRESS_FLAG));
    REQUIRE(write(0, 0));
    expect_success(client.requests, 0);
    expect_no_event(client.requests);
    CHECK(eventually([&] { return sink.holds(1); }));
}

TEST_CASE("transfer: two peers that flood each other do not deadlock") {
    on_each_data_path([] {
        Pair pair;
        const std::size_t size = device().emulated ? 64 * kKiB : kMiB;
        const Endpoint ends[] = {pair.client, pair.server};
        const Region sources[] = {pair.near.region_with(1, size), pair.far.region_with(1, size)};
        const Region sinks[] = {pair.near.region(size), pair.far.region(size)};
        for (int i = 0; i < 30; ++i) {
            for (const int me : {0, 1}) {
                ok(i % 3 == 2 ? ends[me].read(sinks[me], sources[1 - me].remote(), i)
                              : ends[me].write(sources[me], sinks[1 - me].remote(), i));
            }
        }
        for (const int me : {0, 1}) {
            for (int i = 0; i < 30; ++i) expect_success(ends[me].requests, i);
            CHECK(sinks[me].holds(1));
        }
    });
}

TEST_CASE_FIXTURE(Pair, "transfer: two threads post on one endpoint while a third dequeues") {
    const std::uint64_t each = rounds(3000);
    const Region source = near.region(32);
    const DAT_RMR_TRIPLET sink = far.region(32).remote();
    const auto post = [&](std::uint64_t thread) {
        DAT_RETURN status = DAT_SUCCESS;
        for (std::uint64_t i = 0; i < each && status == DAT_SUCCESS; ++i) {
            eventually([&] {
                status = client.write(source, sink, 2 * i + thread);
                return DAT_GET_TYPE(status) != DAT_INSUFFICIENT_RESOURCES;
            });
        }
        return status;
    };
    const Task first([&] { return post(0); });
    const Task second([&] { return post(1); });
    std::uint64_t seen[2] = {};
    for (std::uint64_t i = 0; i < 2 * each; ++i) {
        const Completion done = next_event(client.requests).event_data.dto_completion_event_data;
        REQUIRE(done.status == DAT_DTO_SUCCESS);
        REQUIRE(done.user_cookie.as_64 / 2 == seen[done.user_cookie.as_64 % 2]++);
    }
    ok(first.result());
    ok(second.result());
}

TEST_CASE_FIXTURE(Pair, "transfer: a connection that ends under traffic silences no other") {
    const Region source = near.region(8);
    const Region sink = far.region(8);
    for (int i = 0; i < rounds(30); ++i) {
        const Endpoint sender = near.endpoint();
        const Endpoint doomed = far.endpoint();
        for (int j = 0; j < 2; ++j) ok(doomed.receive(sink));
        join(sender, doomed);
        ok(sender.send(source));
        ok(dat_ep_free(doomed.handle));
        ok(sender.send(source));
        sender.expect_end();

        // Nobody polls at the far end, so this needs the far IA to wake by itself.
        const Region message = near.region_with(1, 8);
        const Region landed = far.region(8);
        ok(server.receive(landed));
        ok(client.send(message));
        REQUIRE(eventually([&] { return landed.holds(1); }));
    }
}

TEST_CASE_FIXTURE(Nodes, "transfer: many connections share one EVD and one region") {
    constexpr int kConnections = 12;
    const DAT_EVD_HANDLE shared = far.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    const Region source = near.region_with(1, kConnections * 100);
    const Region sink = far.region(source.size);
    Endpoint clients[kConnections];
    Endpoint servers[kConnections];
    for (int i = 0; i < kConnections; ++i) {
        clients[i] = near.endpoint();
        servers[i] = far.endpoint_on(shared);
        ok(servers[i].receive(sink.part(i * 100, 100), i));
        join(clients[i], servers[i]);
    }
    for (int i = 0; i < kConnections; ++i) ok(clients[i].send(source.part(i * 100, 100)));
    for (int i = 0; i < kConnections; ++i) {
        const Completion done = next_event(shared).event_data.dto_completion_event_data;
        REQUIRE(done.user_cookie.as_64 < kConnections);
        CHECK(done.ep_handle == servers[done.user_cookie.as_64].handle);
    }
    CHECK(sink.holds(1));
}

}  // namespace
}  // namespace dapple::test
