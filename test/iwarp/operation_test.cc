// What dapple-tcp puts on the wire for each operation, and makes of a peer's.

#include "test/iwarp/host.h"

namespace dapple::test {
namespace {

TEST_CASE_FIXTURE(Host, "writes and reads: tags and offsets are big-endian, each way") {
    const Link link = connect(reply(1, crc));
    const Region memory = region(8);
    link.peer.put_frame(rdmap::write(memory.remote(), "abcdefgh"));
    link.peer.put_frame(rdmap::read_request(1, kThere, memory.part(1, 6).remote()));
    link.peer.expect_frame(rdmap::read_response(kThere, "bcdefg"));

    ok(link.ep.write(memory, kThere));
    link.peer.expect_frame(
        "\xC1\x40\xA1\xB2\xC3\xD4\x01\x02\x03\x04\x05\x06\x07\x08"
        "abcdefgh");
}

TEST_CASE("a long message is cut into frames no longer than DAPPLE_TCP_FRAME_BYTES") {
    const Setting setting("DAPPLE_TCP_FRAME_BYTES", "1400");
    Host host;
    const Link link = host.connect(reply(1, crc));
    const Region message = host.region_with(1, 10'001);
    const Octets whole = contents(message);
    ok(link.ep.send(message));
    ok(link.ep.write(message, {kThere.virtual_address, 10'001, kThere.rmr_context}));
    for (const bool tagged : {false, true}) {
        for (std::size_t at = 0; at != whole.size();) {
            const Octets frame = link.peer.get_frame();
            REQUIRE(link.peer.framed(frame).size() <= 1400);
            const Octets piece = whole.substr(at, frame.size() - (tagged ? 14 : 18));
            const bool last = at + piece.size() == whole.size();
            const std::uint64_t address = kThere.virtual_address + at;
            REQUIRE((frame == (tagged ? rdmap::tagged(0, kThere.rmr_context, address, piece, last)
                                      : rdmap::untagged(3, 0, 1, piece, at, last))));
            at += piece.size();
        }
        link.confirm();
    }
}

TEST_CASE_FIXTURE(Host, "a send that comes before its receive waits, and lets a response by") {
    const Link link = connect();
    const Region buffer = region(8);
    ok(link.ep.read(buffer, kThere, 1));
    link.peer.expect_frame(rdmap::read_request(1, as_sink(buffer), kThere));
    link.peer.put_frame(rdmap::untagged(3, 0, 1, "ear", 0, false));
    link.peer.put_frame(rdmap::untagged(3, 0, 1, "ly", 3));
    link.peer.put_frame(rdmap::read_response(as_sink(buffer), "12345678"));
    expect_success(link.ep.requests, 1);
    ok(link.ep.receive(buffer, 2));
    CHECK(expect_success(link.ep.receives, 2).transfered_length == 5);
    CHECK(contents(buffer) == "early678");
}

TEST_CASE("the sends of a peer that wants no acks outlast its close, until DAPPLE_TCP_TIMEOUT") {
    const Setting setting("DAPPLE_TCP_TIMEOUT", "3");
    Host host;
    const Link served = host.connect();
    const Link ignored = host.connect();
    for (const Link* link : {&served, &ignored}) {
        link->peer.put_frame(rdmap::send(1, "late"));
        link->peer.stop_writing();
    }
    pause_for(kSecond * 5 / 4);
    const Region buffer = host.region(4);
    ok(served.ep.receive(buffer, 1));
    expect_success(served.ep.receives, 1);
    CHECK(contents(buffer) == "late");
    for (const Link* link : {&served, &ignored}) link->ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE_FIXTURE(Host, "atomics: a peer's are performed, masks included") {
    const Link link = accept();
    const Region word = region(8);
    word.set_word(0x1'FFFF'FFFF);
    std::uint32_t count = 0;
    const auto expect = [&](const Octets& request, std::uint64_t outcome) {
        const std::uint64_t old = word.word();
        link.peer.put_frame(request);
        link.peer.expect_frame(rdmap::atomic_response(++count, 77, old));
        CHECK(word.word() == outcome);
    };
    expect(rdmap::fetch_add(1, 77, word.remote(), 0x1'0000'0002, 0x8000'0000), 0x2'0000'0001);
    expect(rdmap::fetch_add(2, 77, word.remote(), 0xFFFF'FFFF), 0x3'0000'0000);
    expect(rdmap::compare_swap(3, 77, word.remote(), 1, 5), 0x3'0000'0000);
    expect(rdmap::compare_swap(4, 77, word.remote(), 0x3'0000'0000, 0x1234), 0x1234);
    expect(rdmap::compare_swap(5, 77, word.remote(), 0xFF34, 0xABCD, 0xFF, 0xFF00), 0xAB34);
}

TEST_CASE_FIXTURE(Host, "atomics: ours are as RFC 7306 has them") {
    const Link link = connect();
    const Region result = region(8);
    ok(link.ep.fetch_add(result, kThere, 0x0102, 1));
    link.peer.expect_frame(rdmap::fetch_add(1, 1, kThere, 0x0102));
    link.peer.put_frame(rdmap::atomic_response(1, 1, 0x0304));
    expect_success(link.ep.requests, 1);
    CHECK(result.word() == 0x0304);

    DAT_LMR_TRIPLET segment = result.local();
    DAT_RMR_TRIPLET word = kThere;
    ok(dat_ib_post_cmp_and_swap(link.ep.handle, 5, 6, &segment, cookie(2), &word, kNoFlags));
    link.peer.expect_frame(rdmap::compare_swap(2, 2, kThere, 5, 6));
    link.peer.put_frame(rdmap::atomic_response(2, 99, 7));
    link.expect_terminate(0x0206);
    CHECK(result.word() == 0x0304);
}

TEST_CASE_FIXTURE(Host, "immediate data follows its write as a message of its own, each way") {
    const Link link = connect();
    const Region memory = region(8);
    const Octets immediate = rdmap::untagged(8, 0, 1, be(0x0102'0304, 4) + be(0, 4));
    ok(link.ep.receive(region(1), 1));
    link.peer.put_frame(rdmap::write(memory.remote(), "abcdefgh"));
    link.peer.put_frame(immediate);
    const DAT_EVENT event = expect_event(link.ep.receives, DAT_IB_DTO_EVENT);
    CHECK(extension_of(event).val.immed.data == 0x0102'0304);
    CHECK(event.event_data.dto_completion_event_data.transfered_length == 8);

    DAT_LMR_TRIPLET segment = memory.local();
    DAT_RMR_TRIPLET sink = kThere;
    ok(dat_ib_post_rdma_write_immed(link.ep.handle, 1, &segment, cookie(2), &sink, 0x0102'0304,
                                    kNoFlags));
    link.peer.expect_frame(rdmap::write(kThere, "abcdefgh"));
    link.peer.expect_frame(immediate);
}

TEST_CASE("two peers that write to and read from each other at full speed both finish") {
    for (const char* with_crc : {"0", "1"}) {
        const Setting setting("DAPPLE_TCP_CRC", with_crc);
        Pair pair;
        // Each side posts far more than the sockets hold before either takes a completion.
        constexpr int kPosts = 48;
        const Region near = pair.near.region(3 * kMiB);
        const Region far = pair.far.region(3 * kMiB);
        near.part(0, kMiB).fill(1);
        far.part(0, kMiB).fill(2);
        const auto post = [](const Endpoint& ep, const Region& own, const Region& other, int i) {
            ok(i % 8 == 7 ? ep.read(own.from(2 * kMiB), other.part(0, kMiB).remote(), i)
                          : ep.write(own.part(0, kMiB), other.part(kMiB, kMiB).remote(), i));
        };
        for (int i = 0; i < kPosts; ++i) {
            post(pair.client, near, far, i);
            post(pair.server, far, near, i);
        }
        for (const Endpoint& ep : {pair.client, pair.server}) {
            for (int i = 0; i < kPosts; ++i) expect_success(ep.requests, i);
        }
        for (const std::size_t at : {kMiB, 2 * kMiB}) {
            CHECK(near.part(at, kMiB).holds(2));
            CHECK(far.part(at, kMiB).holds(1));
        }
    }
}

}  // namespace
}  // namespace dapple::test
