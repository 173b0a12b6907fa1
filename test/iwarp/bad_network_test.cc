// Loss, delay, partitions and resets between two hosts.

#include <cstdio>

#include "test/iwarp/bad_wire.h"
#include "test/iwarp/script.h"

namespace dapple::test {
namespace {

struct Span {
    // The wire's faults may be set before this.
    void connect() {
        join(here, sender, there, *far, receiver);
        join(there, bystanders[0], there, *far, bystanders[1]);
    }

    // It is too long for the sockets' buffers, so neither side can be done with it early.
    void start_long_message() const {
        ok(receiver.receive(sink, 1));
        ok(sender.send(source, 2));
    }

    void expect_it_to_fail() {
        receiver.expect(DAT_CONNECTION_EVENT_BROKEN);
        sender.expect(DAT_CONNECTION_EVENT_BROKEN);
        expect_flush(receiver.receives, 1);
        CHECK(expect_completion(sender.requests, 2).status != DAT_DTO_SUCCESS);
        CHECK(sink.part(0, kKiB).holds(1));
        CHECK(sink.from(kMiB).is_clear());
        expect_long_message(*far, bystanders[0], *far, bystanders[1]);
    }

    const Network here;
    const Network there;
    BadWire wire{here, there};
    const std::unique_ptr<Node> near = here.open_ia("dapple-tcp");
    const std::unique_ptr<Node> far = there.open_ia("dapple-tcp");
    const Endpoint sender = near->endpoint();
    const Endpoint receiver = far->endpoint();
    const Endpoint bystanders[2] = {far->endpoint(), far->endpoint()};
    const Region source = near->region_with(1, 8 * kMiB);
    const Region sink = far->region(source.size);
};

bool can_run(const char* name) {
    if (!may_make_networks(name)) return false;
    if (!BadWire::is_possible()) std::printf("SKIP %s: there is no /dev/net/tun\n", name);
    return BadWire::is_possible();
}

constexpr std::int64_t kPartWay = 200 * kKiB;

TEST_CASE("with loss, delay and reordering, every operation ends once, in order and whole") {
    if (!can_run("loss and delay")) return;
    Span span;
    span.wire.loss_percent = 3;
    span.wire.longest_delay_us = 2000;
    span.connect();

    constexpr unsigned kRounds = 16;
    constexpr std::size_t kSize = 9001;
    const Region echo = span.near->region(kRounds * kSize);
    const Region received = span.far->region(echo.size);
    for (unsigned i = 0; i < kRounds; ++i) {
        const auto part = [&](const Region& whole) { return whole.part(i * kSize, kSize); };
        ok(span.receiver.receive(part(received), i));
        ok(span.sender.write(part(span.source), part(span.sink).remote(), 3 * i));
        ok(span.sender.read(part(echo), part(span.sink).remote(), 3 * i + 1));
        ok(span.sender.send(part(span.source), 3 * i + 2));
    }
    for (unsigned i = 0; i < 3 * kRounds; ++i) expect_success(span.sender.requests, i);
    for (unsigned i = 0; i < kRounds; ++i) expect_success(span.receiver.receives, i);
    CHECK(echo.holds(1));
    CHECK(received.holds(1));
    expect_no_event(span.sender.connections);
    CHECK(span.wire.dropped > 2);
}

TEST_CASE("a partition that heals only delays a message") {
    if (!can_run("a partition that heals")) return;
    Span span;
    span.connect();
    span.wire.bytes_until_cut = kPartWay;
    span.start_long_message();
    REQUIRE(eventually([&] { return span.wire.dropped != 0; }));
    pause_for(kSecond / 2);
    expect_no_event(span.receiver.receives);
    expect_long_message(*span.far, span.bystanders[0], *span.far, span.bystanders[1]);

    span.wire.bytes_until_cut = BadWire::kNever;
    expect_success(span.receiver.receives, 1);
    expect_success(span.sender.requests, 2);
    CHECK(span.sink.holds(1));
}

TEST_CASE("a partition that does not heal breaks the connection at both ends, and no other") {
    if (!can_run("a partition that does not heal")) return;
    const Setting setting("DAPPLE_TCP_TIMEOUT", "4");
    Span span;
    span.connect();
    span.wire.bytes_until_cut = kPartWay;
    span.start_long_message();
    span.expect_it_to_fail();
}

TEST_CASE("a reset in the middle of a frame breaks the connection at both ends, and no other") {
    if (!can_run("a reset")) return;
    Span span;
    span.connect();
    span.wire.bytes_until_reset = kPartWay;
    span.start_long_message();
    span.expect_it_to_fail();
}

}  // namespace
}  // namespace dapple::test
