// How dapple-tcp learns what became of its requests, from a peer that sends no acks.

#include "test/iwarp/host.h"

namespace dapple::test {
namespace {

constexpr int kSuppress = DAT_COMPLETION_SUPPRESS_FLAG;

TEST_CASE_FIXTURE(Host,
                  "empty reads: a write or send succeeds when the one behind it is answered") {
    const Link link = connect(reply(2, enhanced, depths(4, 4)));
    const Region source = region_with(1, 8);
    for (const bool sends : {false, true}) {
        ok(sends ? link.ep.send(source, 1) : link.ep.write(source, kThere, 1));
        link.peer.expect_frame(sends ? rdmap::send(1, contents(source))
                                     : rdmap::write(kThere, contents(source)));
        link.expect_empty_read();
        expect_no_event(link.ep.requests);
        link.answer_empty_read();
        expect_success(link.ep.requests, 1);
    }
    CHECK(link.peer.is_silent_for(kMoment));
}

TEST_CASE_FIXTURE(Host, "empty reads: one confirms a batch, and so does the program's own read") {
    const Link link = connect(reply(2, enhanced, depths(1, 1)));
    const Region memory = region_with(1, 8);
    const Octets write = rdmap::write(kThere, contents(memory));
    for (int id = 0; id < 5; ++id) ok(link.ep.write(memory, kThere, id));
    link.peer.expect_frame(write);
    link.expect_empty_read();
    for (int id = 1; id < 5; ++id) link.peer.expect_frame(write);
    CHECK(link.peer.is_silent_for(kMoment));
    link.answer_empty_read();
    expect_success(link.ep.requests, 0);
    link.expect_empty_read();

    ok(link.ep.write(memory, kThere, 5));
    ok(link.ep.read(memory, kThere, 6));
    link.peer.expect_frame(write);
    expect_no_event(link.ep.requests);
    link.answer_empty_read();
    for (int id = 1; id < 5; ++id) expect_success(link.ep.requests, id);
    link.peer.expect_frame(rdmap::read_request(++link.reads, as_sink(memory), kThere));
    expect_no_event(link.ep.requests);
    link.peer.put_frame(rdmap::read_response(as_sink(memory), "12345678"));
    for (int id = 5; id < 7; ++id) expect_success(link.ep.requests, id);
    CHECK(link.peer.is_silent_for(kMoment));
}

TEST_CASE_FIXTURE(Host, "empty reads: a send goes with its own, and after that of a write") {
    const Link link = connect(reply(2, enhanced, depths(1, 1)));
    const Region source = region_with(1, 8);
    for (int id = 1; id <= 2; ++id) ok(link.ep.write(source, kThere, id));
    for (int id = 3; id <= 4; ++id) ok(link.ep.send(source, id));
    const auto confirm = [&](int id) {
        CHECK(link.peer.is_silent_for(kMoment));
        link.answer_empty_read();
        expect_success(link.ep.requests, id);
    };
    link.peer.expect_frame(rdmap::write(kThere, contents(source)));
    link.expect_empty_read();
    link.peer.expect_frame(rdmap::write(kThere, contents(source)));
    confirm(1);
    // Behind a send that waits for its receive, this would never be answered.
    link.expect_empty_read();
    confirm(2);
    for (int id = 3; id <= 4; ++id) {
        link.peer.expect_frame(rdmap::send(id - 2, contents(source)));
        link.expect_empty_read();
        confirm(id);
    }
}

TEST_CASE_FIXTURE(Host, "empty reads: a suppressed request is asked about, and then not flushed") {
    const Link link = connect();
    const Region source = region_with(1, 8);
    ok(link.ep.send(source, 1, kSuppress));
    link.peer.expect_frame(rdmap::send(1, contents(source)));
    link.confirm();
    link.peer.stop_writing();
    link.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_no_event(link.ep.requests);
}

TEST_CASE_FIXTURE(Host, "empty reads: a request that is never confirmed does not succeed") {
    const std::pair<Octets, DAT_DTO_COMPLETION_STATUS> endings[] = {
        {rdmap::terminate(0x1100), DAT_DTO_ERR_REMOTE_ACCESS},
        {rdmap::terminate(0x1205), DAT_DTO_ERR_REMOTE_RESPONDER},
        {rdmap::terminate(0x0000), DAT_DTO_ERR_FLUSHED},
        {"", DAT_DTO_ERR_FLUSHED}};
    const Region source = region(8);
    for (const auto& [last_frame, status] : endings) {
        const Link link = connect();
        ok(link.ep.write(source, kThere, 1));
        link.peer.get_frame();
        link.expect_empty_read();
        if (!last_frame.empty()) link.peer.put_frame(last_frame);
        link.peer.stop_writing();
        CHECK(expect_completion(link.ep.requests, 1).status == status);
        link.ep.expect_end();
    }
}

TEST_CASE_FIXTURE(Host, "empty reads: a read that was cut off is not blamed for a bad write") {
    const Link link = connect();
    const Region memory = region(8);
    ok(link.ep.read(memory, kThere, 1));
    ok(link.ep.write(memory, kThere, 2));
    for (int frames = 0; frames < 3; ++frames) link.peer.get_frame();
    link.peer.put_frame(rdmap::terminate(0x1101));
    expect_flush(link.ep.requests, 1);
    link.ep.expect_refusal(2);
}

TEST_CASE_FIXTURE(Host, "empty reads: a peer that allows no reads is sent none, nor is siw") {
    const Region source = region_with(1, 8);
    const auto expect_success_once_sent = [&](const Link& link) {
        ok(link.ep.send(source, 1));
        expect_success(link.ep.requests, 1);
        link.peer.expect_frame(rdmap::send(1, contents(source)));
        CHECK(link.peer.is_silent_for(kMoment));
    };
    expect_success_once_sent(connect(reply(2, enhanced, depths(0, 0))));

    for (const Octets& terms :
         {depths(0, 0x3FFF, kPeerToPeer | kByWrite), depths(4, 4, kPeerToPeer | kByWrite)}) {
        const Link by_write = connect(reply(2, enhanced, terms));
        by_write.peer.expect_frame(rdmap::write(kNowhere, ""));
        expect_success_once_sent(by_write);
    }
    expect_success_once_sent(
        accept(request(2, enhanced, depths(4, 4)), reply(2, enhanced, depths(4, 4))));

    // Revision 1 leaves the depths to the programs, and this one wants no reads.
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.max_rdma_read_out = 0;
    const Link link{endpoint(attributes), Script(listener)};
    link.peer.put(request(1));
    ok(dat_cr_accept(listener.next_request(), link.ep.handle, 0, nullptr));
    link.peer.expect(reply(1));
    link.peer.put_frame(rdmap::write({}, ""));
    expect_success_once_sent(link);
}

TEST_CASE_FIXTURE(Host, "empty reads: a long first send asks whether credits are to be expected") {
    const Link link = connect(reply(2, enhanced, depths(4, 0x3FFF, kPeerToPeer | kByWrite)));
    link.peer.expect_frame(acks::frame(0, 0, acks::wants_acks));
    ok(link.ep.send(region(kMiB), 1));
    link.expect_empty_read();
    CHECK(link.peer.is_silent_for(kMoment));
    link.answer_empty_read();
    CHECK(link.take_send() == kMiB);
    link.confirm();
    expect_success(link.ep.requests, 1);
}

}  // namespace
}  // namespace dapple::test
