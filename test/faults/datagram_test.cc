// On a fabric, a datagram leaves whether or not anybody takes it.

#include "test/faults/child.h"

namespace dapple::test {
namespace {

constexpr std::size_t kNetworkHeader = 40;

// Waits for a datagram of pattern 2, among any number of others.
void await_second_pattern(const Channel& parent) {
    Node node;
    const Endpoint ep = datagram_endpoint(node);
    const Region sink = node.region(kNetworkHeader + 8);
    const Listener listener = node.listen();
    ok(ep.receive(sink));
    parent.tell(listener);
    accept_datagrams(listener, ep);
    for (expect_success(ep.receives, 0); !sink.from(kNetworkHeader).holds(2);) {
        ok(ep.receive(sink));
        parent.tell(true);
        expect_success(ep.receives, 0);
    }
}

TEST_CASE("datagrams: a receiver that is stopped does not hold up those to others for long") {
    Child stopped(await_second_pattern);
    Child running(await_second_pattern);
    Node node;
    const Endpoint ep = datagram_endpoint(node);
    const auto way_to = [&ep](const Child& child) {
        ok(ep.connect(child.hear<Listener>()));
        return expect_way(ep);
    };
    const auto send = [&](const Region& source, DAT_IB_ADDR_HANDLE way) {
        ok(send_datagram(ep, source, way));
        expect_success(ep.requests, 0);
    };
    const DAT_IB_ADDR_HANDLE to_stopped = way_to(stopped);
    const DAT_IB_ADDR_HANDLE to_running = way_to(running);
    const Region first = node.region_with(1, 8);
    const Region second = node.region_with(2, 8);

    stopped.stop();
    for (int i = 0; i < 1000; ++i) send(first, to_stopped);
    send(second, to_running);
    CHECK(running.succeeded());

    // Nothing more is dropped once it takes what it was sent.
    stopped.resume();
    stopped.hear<bool>();
    send(second, to_stopped);
    CHECK(stopped.succeeded());
}

}  // namespace
}  // namespace dapple::test
