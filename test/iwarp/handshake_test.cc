// How dapple-tcp sets up a stream, in either role.

#include <deque>
#include <set>

#include "test/iwarp/host.h"

namespace dapple::test {
namespace {

TEST_CASE_FIXTURE(Host, "responder: both revisions, with private data each way") {
    for (const int revision : {1, 2}) {
        const int flags = revision == 2 ? enhanced : 0;
        Link link{endpoint(), Script(listener)};
        link.peer.put(request(revision, flags, (revision == 2 ? depths(9, 7) : "") + "who?"));
        const DAT_CR_HANDLE cr = listener.next_request();
        const DAT_CR_PARAM param = query_cr(cr);
        CHECK(octets_of(param.private_data, param.private_data_size) == "who?");
        char answer[] = "me";
        ok(dat_cr_accept(cr, link.ep.handle, 2, answer));
        link.peer.expect(reply(revision, flags, (revision == 2 ? depths(7, 4) : "") + "me"));
        link.ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        link.gets_empty_reads = revision == 1;
        exchange(link);
    }
    exchange(accept(request(2), reply(2)));
}

TEST_CASE_FIXTURE(Host, "responder: it sends nothing before the ready signal that it chose") {
    struct Signal {
        std::uint32_t offered;
        std::uint32_t chosen;
        Octets frame;
    };
    const Signal signals[] = {{kBySend, kBySend, rdmap::send(1, "")},
                              {kBySend | kByRead, kByRead, rdmap::read_request(1, kNowhere, {})},
                              {kBySend | kByRead | kByWrite, kByWrite, rdmap::write({}, "")}};
    const Region message = region_with(1, 10);
    std::deque<Link> links;
    for (const Signal& signal : signals) {
        links.push_back(accept(request(2, enhanced, depths(4, 4, kPeerToPeer | signal.offered)),
                               reply(2, enhanced, depths(4, 4, kPeerToPeer | signal.chosen))));
        ok(links.back().ep.send(message, 9));
    }
    pause_for(2 * kHold);
    for (const Signal& signal : signals) {
        const Link& link = links.front();
        CHECK(link.peer.is_silent_for(0));
        // In two pieces, since its key is not a real one and must not be looked up between them.
        const Octets frame = link.peer.framed(signal.frame);
        link.peer.put(frame.substr(0, frame.size() - 1));
        pause_for(kMoment);
        link.peer.put(frame.substr(frame.size() - 1));
        std::set<Octets> wanted{rdmap::send(1, contents(message)),
                                rdmap::read_request(++link.reads, kNowhere, kNowhere)};
        if (signal.chosen == kByRead) wanted.insert(rdmap::read_response(kNowhere, ""));
        while (!wanted.empty()) REQUIRE(wanted.erase(link.peer.get_frame()) == 1);
        link.answer_empty_read();
        expect_success(link.ep.requests, 9);
        exchange(link, signal.chosen == kBySend ? 2 : 1, 2);
        links.pop_front();
    }
}

TEST_CASE_FIXTURE(Host, "responder: with no ready signal, its first frame is held for 250 ms") {
    const Region message = region_with(1, 10);
    const std::uint64_t start = now_us();
    const Link link = accept();
    ok(link.ep.send(message));
    link.peer.expect_frame(rdmap::send(1, contents(message)));
    CHECK(now_us() - start >= kHold);
    CHECK(now_us() - start < kHold + 2 * kSecond);
}

TEST_CASE_FIXTURE(Host, "responder: the initiator's first frame ends the hold") {
    const Region message = region_with(1, 10);
    // A busy host may miss the time once, but not every time.
    CHECK(eventually([&] {
        const std::uint64_t start = now_us();
        const Link link = accept();
        ok(link.ep.send(message));
        link.peer.put_frame(rdmap::write({}, ""));
        link.peer.expect_frame(rdmap::send(1, contents(message)));
        return now_us() - start < kHold;
    }));
}

TEST_CASE_FIXTURE(Host, "initiator: it gives the ready signal that the responder chose") {
    const auto connect_with = [&](std::uint32_t signal) {
        return connect(reply(2, enhanced, depths(4, 0x3FFF, kPeerToPeer | signal)));
    };
    const Link by_write = connect_with(kByWrite);
    by_write.peer.expect_frame(acks::frame(0, 0, acks::wants_acks));
    exchange(by_write);

    const Link by_read = connect_with(kByRead);
    by_read.confirm();
    exchange(by_read);

    const Link by_send = connect_with(kBySend);
    by_send.peer.expect_frame(rdmap::send(1, ""));
    exchange(by_send, 1, 2);

    exchange(connect(reply(2, enhanced, depths(4, 4))));
}

TEST_CASE_FIXTURE(Host, "initiator: frames may come right behind the reply") {
    const Link link = dial();
    const Region buffer = region(16);
    ok(link.ep.receive(buffer.from(8), 1));
    link.peer.put(reply(1, 0, "data") +
                  link.peer.framed(rdmap::write(buffer.remote(), "written ")) +
                  link.peer.framed(rdmap::send(1, "and sent")));
    const auto event = link.ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK(octets_of(event.private_data, event.private_data_size) == "data");
    expect_success(link.ep.receives, 1);
    CHECK(contents(buffer) == "written and sent");
}

TEST_CASE_FIXTURE(Host,
                  "initiator: a peer that hangs up twice on revision 2 is offered revision 1") {
    for (const bool hangs_up_again : {false, true}) {
        const Endpoint ep = dial().ep;
        scripted.accept().expect(request(2, enhanced, own_depths()));
        const Link link{ep, scripted.accept()};
        link.peer.expect(request(1));
        if (hangs_up_again) {
            link.peer.stop_writing();
            ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        } else {
            link.peer.put(reply(1));
            ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
            exchange(link);
        }
    }
}

TEST_CASE_FIXTURE(Host, "initiator: a refusal or a bad reply is a rejection") {
    for (const Octets& answer :
         {reply(1, reject), reply(2, reject | enhanced), reply(3), reply(2, enhanced, "ab"),
          reply(1, 0, Octets(513, 'x')), request(1), Octets("SSH-2.0\r\n")}) {
        const Link link = dial();
        link.peer.put(answer);
        link.ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
}

TEST_CASE_FIXTURE(Host, "a program's refusal carries OFA DAPL's mark, each way") {
    const Octets refusal = reply(1, reject, be(0x0200'0200, 4) + "no");
    const Script caller(listener);
    caller.put(request(1));
    char reason[] = "no";
    ok(dat_cr_reject(listener.next_request(), 2, reason));
    caller.expect(refusal);
    CHECK(caller.ends());

    const Link link = dial();
    link.peer.put(refusal);
    const auto event = link.ep.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
    CHECK(octets_of(event.private_data, event.private_data_size) == "no");
}

TEST_CASE_FIXTURE(Host, "read depth: no more reads are outstanding than both sides allow") {
    expect_read_depth(connect(reply(2, enhanced, depths(2, 1))), 2);
    expect_read_depth(connect(reply(2, enhanced, depths(100, 1))), 4);
    expect_read_depth(connect(reply(1)), 4);

    Link link = accept(request(2, enhanced, depths(3, 1000)), reply(2, enhanced, depths(128, 3)));
    link.gets_empty_reads = false;
    exchange(link);
    expect_read_depth(link, 3);
}

TEST_CASE_FIXTURE(Host, "read depth: all ones leaves it to the programs, and is answered in kind") {
    Link link = accept(request(2, enhanced, depths(0x3FFF, 0x3FFF)),
                       reply(2, enhanced, depths(0x3FFF, 0x3FFF)));
    link.gets_empty_reads = false;
    exchange(link);
    expect_read_depth(link, 4);
    accept(request(2, enhanced, depths(2, 0x3FFF)), reply(2, enhanced, depths(0x3FFF, 2)));
    expect_read_depth(connect(reply(2, enhanced, depths(0x3FFF, 0x3FFF))), 4);
}

TEST_CASE_FIXTURE(Host, "read depth: a read from a peer that takes none fails") {
    const Link link = connect(reply(2, enhanced, depths(0, 0)));
    ok(link.ep.read(region(8), kThere, 1));
    CHECK(expect_completion(link.ep.requests, 1).status == DAT_DTO_ERR_LOCAL_EP);
    link.expect_terminate(0x0000);
}

TEST_CASE_FIXTURE(Host, "read depth: 128 reads at once are answered, and a 129th is refused") {
    const Region source = region_with(1, 8);
    for (const std::uint32_t count : {128, 129}) {
        const Link link = accept();
        Octets burst;
        for (std::uint32_t i = 1; i <= count; ++i) {
            burst += link.peer.framed(rdmap::read_request(i, kThere, source.remote()));
        }
        link.peer.put(burst);
        for (std::uint32_t i = 0; i < 128; ++i) {
            link.peer.expect_frame(rdmap::read_response(kThere, contents(source)));
        }
        if (count == 129) link.expect_terminate(0x1202);
    }
}

TEST_CASE("CRC: it is used when either side asks") {
    Host plain;
    plain.exchange(plain.accept(request(1, crc), reply(1, crc)));
    plain.exchange(plain.connect(reply(1, crc)));

    const Setting setting("DAPPLE_TCP_CRC", "1");
    Host careful;
    careful.exchange(careful.accept(request(1), reply(1, crc)));
    careful.exchange(careful.connect(reply(1), enhanced | crc));
}

TEST_CASE_FIXTURE(Host, "markers are refused, each way") {
    const Script caller(listener);
    caller.put(request(1, markers));
    caller.expect(reply(1, reject));
    CHECK(caller.ends());
    expect_no_event(listener.evd);

    const Link link = dial();
    const std::string complaint = complaints_of([&] {
        link.peer.put(reply(1, markers));
        link.ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    });
    CHECK(complaint.find("MPA markers") != std::string::npos);
    CHECK(link.peer.ends());
}

TEST_CASE_FIXTURE(Host, "listener: a caller that sends no MPA request is dropped at once") {
    for (const Octets& greeting : {Octets("GET /"), reply(1), request(0), request(3),
                                   request(2, enhanced, "ab"), request(1, 0, Octets(513, 'x'))}) {
        const Script caller(listener);
        caller.put(greeting);
        REQUIRE_FALSE(caller.is_silent_for(5 * kSecond));
        CHECK(caller.ends());
    }
    expect_no_event(listener.evd);
    exchange(accept());
}

TEST_CASE_FIXTURE(Host, "listener: beyond 256 silent callers the oldest goes, and others get in") {
    std::deque<Script> silent;
    for (int i = 0; i < 256; ++i) silent.emplace_back(listener);
    CHECK(silent[0].is_silent_for(5 * kMoment));
    exchange(accept());
    REQUIRE_FALSE(silent[0].is_silent_for(kSecond));
    CHECK(silent[0].ends());
    CHECK(silent[1].is_silent_for(kMoment));
}

TEST_CASE_FIXTURE(Host, "ports: one that is taken gets the DAT error, and is named") {
    DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
    const DAT_CONN_QUAL port = scripted.where.qualifier;
    const std::string complaint = complaints_of([&] {
        fails(dat_psp_create(ia, port, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp),
              DAT_CONN_QUAL_IN_USE);
    });
    CHECK(complaint.find("port " + std::to_string(port) + " is in use") != std::string::npos);
}

TEST_CASE_FIXTURE(Host, "ports: a qualifier above 65535 maps as it does in OFA DAPL") {
    Listener wide = scripted.where;
    Listener narrow = vacant_listener();
    for (wide.qualifier = 1'000'000;; ++wide.qualifier) {
        const DAT_RETURN status =
            dat_psp_create(ia, wide.qualifier, narrow.evd, DAT_PSP_CONSUMER_FLAG, &wide.psp);
        if (DAT_GET_TYPE(status) == DAT_CONN_QUAL_IN_USE) continue;
        ok(status);
        break;
    }
    wide.evd = narrow.evd;
    narrow.qualifier = wide.qualifier % 32001 + 33534;
    const Script caller(narrow);
    caller.put(request(1));
    ok(dat_cr_reject(wide.next_request(), 0, nullptr));
}

}  // namespace
}  // namespace dapple::test
