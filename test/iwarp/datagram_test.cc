// Datagrams on dapple-tcp, with a script for the peer. It is written from docs/tcp.md.

#include "test/faults/child.h"
#include "test/iwarp/host.h"

namespace dapple::test {
namespace {

constexpr std::size_t kNetworkHeader = 40;
constexpr std::size_t kLongest = 4 * kKiB;
constexpr std::uint32_t kScriptsQueue = 0x0102'0304;

Octets datagram(std::uint32_t queue, std::uint32_t sequence, const Octets& payload) {
    return rdmap::untagged(3, 0, sequence, payload, 0, true, queue);
}

// The script has asked for the way to `ep`, and got it.
struct Route : Host {
    explicit Route(int flags = 0) {
        peer.put("Dapple UD Req v1" + be(flags, 1) + be(2, 1) + be(4, 2) + be(kScriptsQueue, 4));
        accept_datagrams(listener, ep);
        peer.expect("Dapple UD Rep v1" + be(flags, 1) + be(2, 1) + be(4, 2));
        queue = number_at(peer.get(4), 0, 4);
        peer.crc = flags == crc;
        way = expect_way(ep);
    }

    const Endpoint ep = datagram_endpoint(*this);
    Script peer{listener};
    std::uint32_t queue;
    DAT_IB_ADDR_HANDLE way;
};

TEST_CASE("datagrams: one crosses each way, with a CRC or without") {
    for (const int flags : {0, int{crc}}) {
        Route route(flags);
        const Region sink = route.region(kNetworkHeader + 5);
        ok(route.ep.receive(sink, 1));
        route.peer.put_frame(datagram(route.queue + 1, 1, "stray"));
        route.peer.put_frame(datagram(route.queue, 2, "hello"));
        CHECK(expect_success(route.ep.receives, 1).transfered_length == sink.size);
        CHECK(contents(sink.from(kNetworkHeader)) == "hello");
        ok(send_datagram(route.ep, sink.from(kNetworkHeader + 2), route.way));
        route.peer.expect_frame(datagram(kScriptsQueue, 1, "llo"));
    }
}

TEST_CASE("datagrams: any other frame ends the route, and the EP carries on") {
    for (const Octets& frame :
         {rdmap::write(kThere, "12345678"), rdmap::untagged(3, 0, 1, "first part", 0, false),
          datagram(0, 1, Octets(kLongest + 1, 'x'))}) {
        Route route;
        route.peer.put_frame(frame);
        CHECK(route.peer.ends());
        ok(send_datagram(route.ep, route.region(8), route.way));
        expect_success(route.ep.requests, 0);
    }
}

TEST_CASE_FIXTURE(Route,
                  "datagrams: a peer that stops reading loses whole ones, and holds up none") {
    constexpr std::uint32_t kMoreThanASocketHolds = 4000;
    const Region source = region_with(1, kLongest);
    for (std::uint32_t i = 0; i < kMoreThanASocketHolds; ++i) {
        ok(send_datagram(ep, source, way));
        expect_success(ep.requests, 0);
    }
    std::uint32_t arrived = 0;
    while (!peer.is_silent_for(kHold)) {
        peer.expect_frame(datagram(kScriptsQueue, ++arrived, contents(source)));
    }
    CHECK(arrived < kMoreThanASocketHolds);
    ok(send_datagram(ep, source.from(1), way));
    peer.expect_frame(datagram(kScriptsQueue, ++arrived, contents(source.from(1))));
}

}  // namespace
}  // namespace dapple::test
