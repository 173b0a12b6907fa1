// How MPIs move messages.

#include <cstring>
#include <random>

#include "test/api/peer.h"
#include "test/mpi/eager_ring.h"

namespace dapple::test {
namespace {

TEST_CASE("an eager ring over RDMA write, polled by its trailing length") {
    on_each_data_path([] {
        Node node;
        Peer peer("eager echo");
        EagerRing ring(node, peer.accept(node));
        ring.aim_at(peer.hear<DAT_RMR_TRIPLET>());
        peer.tell(ring.inbox());
        const unsigned count = rounds(1000);
        peer.tell(count);

        std::vector<std::size_t> sizes;
        std::mt19937 random(count);
        for (unsigned answered = 0; answered < count; ++answered) {
            // Bursts of any length, up to a full ring.
            const unsigned ahead =
                std::min<unsigned>(count, answered + 1 + random() % EagerRing::kSlots);
            while (sizes.size() < ahead) {
                sizes.push_back(1 + random() % (EagerRing::kLongestMessage >> random() % 10));
                ring.send(sizes.size() - 1, sizes.back());
            }
            REQUIRE(ring.receive(~answered) == sizes[answered]);
        }
        peer.tell(true);
        CHECK(peer.succeeded());
    });
}

// Long messages go between the program's own buffers, registered for the occasion.
struct Rendezvous : Pair {
    static constexpr std::size_t kSizes[] = {12 * kKiB + 1, 256 * kKiB, kMiB + 7};

    // Sends `words` as a control message, and returns them as they arrived.
    DAT_RMR_TRIPLET say(const Endpoint& from, DAT_RMR_TRIPLET words = {}) const {
        const bool from_client = from.handle == client.handle;
        const Region& out = from_client ? near_control : far_control;
        const Region& in = from_client ? far_control : near_control;
        const Endpoint& to = from_client ? server : client;
        std::memcpy(out.data, &words, sizeof words);
        ok(to.receive(in));
        ok(from.send(out, 0, DAT_COMPLETION_SUPPRESS_FLAG));
        expect_success(to.receives, 0);
        std::memcpy(&words, in.data, sizeof words);
        return words;
    }

    const Region near_control = near.region(sizeof(DAT_RMR_TRIPLET));
    const Region far_control = far.region(sizeof(DAT_RMR_TRIPLET));
};

TEST_CASE("rendezvous by write: the data is there when the message behind it is") {
    on_each_data_path([] {
        Rendezvous both;
        for (const std::size_t size : Rendezvous::kSizes) {
            const Region source = both.near.region_with(size, size);
            const Region sink =
                both.far.region(both.say(both.client, source.remote()).segment_length);
            ok(both.client.write(source, both.say(both.server, sink.remote()), 1));
            both.say(both.client);
            ok(dat_lmr_free(sink.lmr));
            CHECK(sink.holds(size));
            expect_success(both.client.requests, 1);
            ok(dat_lmr_free(source.lmr));
        }
    });
}

TEST_CASE("rendezvous by read: the source is free once the reader says so") {
    on_each_data_path([] {
        Rendezvous both;
        for (const std::size_t size : Rendezvous::kSizes) {
            const Region source = both.near.region_with(size, size);
            const DAT_RMR_TRIPLET offer = both.say(both.client, source.remote());
            const Region sink = both.far.region(offer.segment_length);
            ok(both.server.read(sink, offer, 1));
            expect_success(both.server.requests, 1);
            both.say(both.server);
            ok(dat_lmr_free(source.lmr));
            source.clear();
            CHECK(sink.holds(size));
            ok(dat_lmr_free(sink.lmr));
        }
    });
}

TEST_CASE_FIXTURE(Pair, "a registration cache turns over thousands of regions during traffic") {
    constexpr std::size_t kCached = 500;
    constexpr std::size_t kSize = 96;
    constexpr unsigned kInFlight = 8;
    const unsigned count = device().emulated ? 2000 : 8000;
    const Bytes heap = far.allocate(kCached * kSize);
    const Region sources = near.region(kInFlight * kSize);
    const Region echoes = near.region(kInFlight * kSize);
    const auto slot = [&](const Region& all, unsigned i) {
        return all.part(i % kInFlight * kSize, kSize);
    };

    std::vector<Region> cache(kCached);
    for (unsigned i = 0; i < count + kInFlight; ++i) {
        if (i >= kInFlight) {
            expect_success(client.requests, i - kInFlight);
            REQUIRE(slot(echoes, i).holds(i - kInFlight));
        }
        if (i >= count) continue;
        Region& entry = cache[i % kCached];
        if (i >= kCached) ok(dat_lmr_free(entry.lmr));
        entry = far.enrol({heap.data + i % kCached * kSize, kSize});
        slot(sources, i).fill(i);
        ok(client.write(slot(sources, i), entry.remote(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
        ok(client.read(slot(echoes, i), entry.remote(), i));
    }
}

constexpr int kDeep = 50'000;

DAT_EP_ATTR deep_queues() {
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.max_recv_dtos = attributes.max_request_dtos = kDeep;
    attributes.max_recv_iov = attributes.max_request_iov = 1;
    attributes.max_rdma_read_iov = attributes.max_rdma_write_iov = 1;
    return attributes;
}

// The device's own queues are shorter than this.
TEST_CASE("queues 50,000 deep fill, drain with no DAT call, and keep their order") {
    Pair pair(deep_queues());
    const Region source = pair.near.region_with(1, kDeep);
    const Region sink = pair.far.region(kDeep);
    const auto post_receives = [&] {
        for (int i = 0; i < kDeep; ++i) ok(pair.server.receive(sink.part(i, 1), i));
        fails(pair.server.receive(sink), DAT_INSUFFICIENT_RESOURCES);
    };
    // Where it is allowed, the sends come first, so that all of them are outstanding at once.
    if (device().early_send_breaks) post_receives();
    for (int i = 0; i < kDeep; ++i) {
        ok(pair.client.send(source.part(i, 1), i, i % 3 == 0 ? DAT_COMPLETION_SUPPRESS_FLAG : 0));
    }
    if (!device().early_send_breaks) post_receives();

    for (int i = kDeep / 10 - 1; i < kDeep; i += kDeep / 10) {
        REQUIRE(eventually([&] { return sink.part(i, 1).holds(1, i); }));
    }
    for (int i = 0; i < kDeep; ++i) {
        expect_success(pair.server.receives, i);
        if (i % 3 != 0) expect_success(pair.client.requests, i);
    }
    CHECK(sink.holds(1));
    pair.expect_traffic(pair.client, pair.server);
}

TEST_CASE("queues 50,000 deep are flushed whole") {
    Pair pair(deep_queues());
    const Region buffer = pair.near.region(kMiB);
    // Nothing receives these, and no buffer on the way holds the first for long.
    const int sends = device().early_send_breaks ? 0 : kDeep;
    for (int i = 0; i < sends; ++i) ok(pair.client.send(buffer, i));
    for (int i = 0; i < kDeep; ++i) ok(pair.client.receive(buffer, i));
    ok(dat_ep_disconnect(pair.client.handle, DAT_CLOSE_ABRUPT_FLAG));
    pair.client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);

    for (int i = 0; i < kDeep; ++i) expect_flush(pair.client.receives, i);
    int flushed = 0;
    for (int i = 0; i < sends; ++i) {
        // Over TCP the first few are complete once the socket has them.
        const auto status = expect_completion(pair.client.requests, i).status;
        if (flushed != 0 || status != DAT_DTO_SUCCESS) {
            REQUIRE(status == DAT_DTO_ERR_FLUSHED);
            ++flushed;
        }
    }
    CHECK(flushed >= sends - 100);
}

}  // namespace
}  // namespace dapple::test
