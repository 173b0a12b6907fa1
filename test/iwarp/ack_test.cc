// The acks and credits that dapple-tcp exchanges with its own kind.

#include "test/iwarp/host.h"

namespace dapple::test {
namespace {

using acks::lacks_receive;
using acks::wants_acks;
using acks::wants_credit;

TEST_CASE_FIXTURE(Acking, "acks: a request succeeds when it is counted, and no read is sent") {
    ok(ep.write(word, kThere, 1));
    ok(ep.send(word, 2));
    peer.expect_frame(acks::frame(0, 0, wants_acks));
    peer.expect_frame(rdmap::write(kThere, contents(word)));
    peer.expect_frame(rdmap::send(1, contents(word)));
    for (int id = 1; id <= 2; ++id) {
        expect_no_event(ep.requests);
        peer.put_frame(acks::frame(id, id - 1));
        expect_success(ep.requests, id);
    }
    CHECK(peer.is_silent_for(kMoment));
}

TEST_CASE_FIXTURE(Acking, "acks: one goes by itself only when it is wanted, or at the close") {
    for (int id = 1; id <= 3; ++id) ok(ep.receive(word, id));
    peer.put_frame(rdmap::send(1, "unasked"));
    expect_success(ep.receives, 1);
    CHECK(peer.is_silent_for(kMoment));

    peer.put_frame(acks::frame(0, 0, wants_acks));
    peer.expect_frame(acks::frame(1, 3));
    peer.put_frame(rdmap::send(2, "asked"));
    expect_success(ep.receives, 2);
    // It has gone before the program can act on the message, as by exiting.
    CHECK_FALSE(peer.is_silent_for(0));
    peer.expect_frame(acks::frame(2, 3));

    peer.put_frame(acks::frame(0, 0));
    peer.put_frame(rdmap::send(3, "last"));
    expect_success(ep.receives, 3);
    ok(dat_ep_disconnect(ep.handle, DAT_CLOSE_ABRUPT_FLAG));
    peer.expect_frame(acks::frame(3, 3));
    CHECK(peer.ends());
}

TEST_CASE_FIXTURE(Acking, "acks: a send is counted once it has its receive, and acks pass it by") {
    ok(ep.write(word, kThere, 1));
    for (int frames = 0; frames < 2; ++frames) peer.get_frame();
    peer.put_frame(acks::frame(0, 0, wants_acks));
    peer.put_frame(rdmap::send(1, "early"));
    peer.expect_frame(acks::frame(0, 0, wants_acks | lacks_receive));
    peer.put_frame(acks::frame(1, 0, wants_acks));
    expect_success(ep.requests, 1);
    ok(ep.receive(word, 2));
    peer.expect_frame(acks::frame(1, 1));
}

TEST_CASE_FIXTURE(Acking, "acks: the last one tells which request was refused") {
    const Region sink = region(8);
    peer.put(peer.framed(rdmap::write(sink.remote(), "12345678")) +
             peer.framed(rdmap::read_request(1, kThere, sink.remote())) +
             peer.framed(rdmap::write(kThere, "refused")));
    peer.expect_frame(rdmap::read_response(kThere, "12345678"));
    peer.expect_frame(acks::frame(2, 0));
    link.expect_terminate(0x1100);
}

TEST_CASE_FIXTURE(Acking, "acks: one that counts a message that was never sent is a fault") {
    ok(ep.send(region(kMiB), 1));
    peer.expect_frame(acks::frame(0, 0, wants_credit));
    peer.put_frame(acks::frame(1, 0));
    peer.expect_frame(acks::frame(0, 0));
    link.expect_terminate(0x0207);
    expect_flush(ep.requests, 1);
}

TEST_CASE_FIXTURE(Acking, "acks: a program's empty write cannot pass for one") {
    const Octets ack = acks::frame(0, 0);
    const auto tag = static_cast<std::uint32_t>(number_at(ack, 2, 4));
    ok(ep.write(word.part(0, 0), {number_at(ack, 6, 8), 0, tag}));
    peer.expect_frame(acks::frame(0, 0, wants_acks));
    peer.expect_frame(rdmap::write({0, 0, tag}, ""));
}

TEST_CASE_FIXTURE(Acking, "acks: a send that follows an acked one arrives once, at any length") {
    const Region sink = region(kKiB);
    peer.put_frame(acks::frame(0, 0, wants_acks));
    std::uint32_t sends = 0;
    for (std::size_t length = 470; length < 530; ++length) {
        for (const Octets& payload : {Octets("short"), Octets(length, static_cast<char>(length))}) {
            ok(ep.receive(sink, ++sends));
            peer.put_frame(rdmap::send(sends, payload));
            CHECK(expect_success(ep.receives, sends).transfered_length == payload.size());
            CHECK(contents(sink.part(0, payload.size())) == payload);
            peer.expect_frame(acks::frame(sends, sends));
        }
    }
}

TEST_CASE_FIXTURE(Acking, "acks: short writes that fill the socket arrive whole, between acks") {
    constexpr int kWrites = 16000;
    DAT_EP_ATTR deep = endpoint_attributes();
    deep.max_request_dtos = kWrites;
    const Link other = greet(endpoint(deep));
    const Region source = region_with(2, 501);
    const DAT_RMR_TRIPLET sink{kThere.virtual_address, 501, kThere.rmr_context};
    for (int i = 0; i < kWrites; ++i) {
        ok(other.ep.write(source, sink, 0, DAT_COMPLETION_SUPPRESS_FLAG));
    }
    const Octets write = rdmap::write(sink, contents(source));
    for (int writes = 0; writes < kWrites;) {
        const Octets frame = other.peer.get_frame();
        if (frame == acks::frame(0, 0, wants_acks)) continue;
        REQUIRE(frame == write);
        ++writes;
    }
}

TEST_CASE_FIXTURE(Acking, "credits: a long send waits at its sender, and lets responses by") {
    ok(ep.send(region(kMiB), 1));
    peer.expect_frame(acks::frame(0, 0, wants_credit));
    peer.put_frame(rdmap::read_request(1, kThere, word.remote()));
    peer.expect_frame(acks::frame(1, 0, wants_credit));
    peer.expect_frame(rdmap::read_response(kThere, contents(word)));
    CHECK(peer.is_silent_for(kMoment));

    peer.put_frame(acks::frame(0, 1));
    peer.expect_frame(acks::frame(1, 0, wants_acks));
    CHECK(link.take_send() == kMiB);
    expect_no_event(ep.requests);
    peer.put_frame(acks::frame(1, 1));
    expect_success(ep.requests, 1);
}

TEST_CASE_FIXTURE(Acking, "credits: at most 256 KiB go from the first send that has none") {
    const Region piece = region(60 * kKiB);
    const DAT_RMR_TRIPLET sink{kThere.virtual_address, 60 * kKiB, kThere.rmr_context};
    ok(ep.send(word));
    for (int i = 0; i < 10; ++i) ok(ep.write(piece, sink));
    const auto expect_writes = [&](int count) {
        while (count-- > 0) peer.expect_frame(rdmap::write(sink, contents(piece)));
        CHECK(peer.is_silent_for(kMoment));
    };
    peer.expect_frame(acks::frame(0, 0, wants_acks));
    peer.expect_frame(rdmap::send(1, contents(word)));
    expect_writes(4);
    peer.put_frame(acks::frame(0, 1));
    expect_writes(6);
}

TEST_CASE_FIXTURE(Acking, "credits: a shared queue gives one receive at a time, when asked") {
    const DAT_SRQ_HANDLE shared = srq(8);
    const Link other = greet(endpoint(endpoint_attributes(), shared));
    other.peer.put_frame(acks::frame(0, 0, wants_credit));
    CHECK(other.peer.is_silent_for(kMoment));
    DAT_LMR_TRIPLET segment = word.local();
    for (int id = 1; id <= 3; ++id) ok(dat_srq_post_recv(shared, 1, &segment, cookie(id)));
    other.peer.expect_frame(acks::frame(0, 1));
    other.peer.put(other.peer.framed(acks::frame(0, 0)) +
                   other.peer.framed(rdmap::send(1, "long")));
    expect_success(other.ep.receives, 1);
    CHECK(other.peer.is_silent_for(kMoment));
    DAT_SRQ_PARAM param{};
    ok(dat_srq_query(shared, DAT_SRQ_FIELD_ALL, &param));
    CHECK(param.available_dto_count == 2);
}

}  // namespace
}  // namespace dapple::test
