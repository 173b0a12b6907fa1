// What dapple-tcp puts on the wire, and what it makes of a scripted peer's bytes.

#include <deque>
#include <set>

#include "test/iwarp/script.h"

namespace dapple::test {
namespace {

using namespace mpa;

constexpr DAT_TIMEOUT kHold = kSecond / 4;
// Places in the script's memory, which it does not have.
constexpr DAT_RMR_TRIPLET kThere{0x0102'0304'0506'0708, 8, 0xA1B2'C3D4};
constexpr DAT_RMR_TRIPLET kNowhere{0, 0, 1};

Octets own_depths() { return depths(128, 4, kPeerToPeer | kByWrite | kByRead); }

Octets octets_of(const void* data, DAT_COUNT size) {
    return {static_cast<const char*>(data), static_cast<std::size_t>(size)};
}

DAT_RMR_TRIPLET as_sink(const Region& region) {
    return {region.local().virtual_address, region.local().segment_length, region.local_key};
}

struct Link {
    Endpoint ep;
    Script peer;

    void expect_terminate(std::uint16_t reason, Where where = Where::current()) const {
        peer.expect_frame(rdmap::terminate(reason), where);
        CHECK(peer.ends());
        ep.expect(DAT_CONNECTION_EVENT_BROKEN, where);
    }
};

struct Host : Node {
    // Dapple is the responder, and must answer `request` with `reply`.
    Link accept(const Octets& request = mpa::request(1), const Octets& reply = mpa::reply(1),
                Where where = Where::current()) const {
        Link link{endpoint(), Script(listener)};
        link.peer.put(request);
        ok(dat_cr_accept(listener.next_request(where), link.ep.handle, 0, nullptr), where);
        link.peer.expect(reply, where);
        link.peer.crc = (number_at(reply, 16, 1) & crc) != 0;
        link.ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED, where);
        return link;
    }

    // Dapple is the initiator, and has sent its request.
    Link dial(int flags = enhanced) const {
        const Endpoint ep = endpoint();
        ok(ep.connect(scripted.where));
        Link link{ep, scripted.accept()};
        link.peer.expect(request(2, flags, own_depths()));
        return link;
    }

    Link connect(const Octets& reply = mpa::reply(1), int flags = enhanced) const {
        Link link = dial(flags);
        link.peer.put(reply);
        link.peer.crc = ((flags | number_at(reply, 16, 1)) & crc) != 0;
        link.ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        return link;
    }

    // A send crosses each way, the script's first.
    void exchange(const Link& link, std::uint32_t in = 1, std::uint32_t out = 1) {
        const Region buffer = region(5);
        ok(link.ep.receive(buffer, 1));
        link.peer.put_frame(rdmap::send(in, "hello"));
        CHECK(expect_success(link.ep.receives, 1).transfered_length == 5);
        CHECK(contents(buffer) == "hello");
        ok(link.ep.send(buffer.from(2), 2));
        link.peer.expect_frame(rdmap::send(out, "llo"));
        expect_success(link.ep.requests, 2);
    }

    // Posts more reads than `depth`, and answers them one at a time.
    void expect_read_depth(const Link& link, std::uint32_t depth) {
        const Region sink = region(8);
        for (std::uint32_t i = 1; i <= depth + 1; ++i) ok(link.ep.read(sink, kThere, i));
        for (std::uint32_t i = 1; i <= depth; ++i) {
            link.peer.expect_frame(rdmap::read_request(i, as_sink(sink), kThere));
        }
        CHECK(link.peer.is_silent_for(kMoment));
        link.peer.put_frame(rdmap::read_response(as_sink(sink), "12345678"));
        link.peer.expect_frame(rdmap::read_request(depth + 1, as_sink(sink), kThere));
        expect_success(link.ep.requests, 1);
        CHECK(contents(sink) == "12345678");
    }

    const Listener listener = listen();
    const ScriptedListener scripted;
};

// ---- The handshake ----

TEST_CASE_FIXTURE(Host, "responder: both revisions, with private data each way") {
    for (const int revision : {1, 2}) {
        const int flags = revision == 2 ? enhanced : 0;
        const Link link{endpoint(), Script(listener)};
        link.peer.put(request(revision, flags, (revision == 2 ? depths(9, 7) : "") + "who?"));
        const DAT_CR_HANDLE cr = listener.next_request();
        const DAT_CR_PARAM param = query_cr(cr);
        CHECK(octets_of(param.private_data, param.private_data_size) == "who?");
        char answer[] = "me";
        ok(dat_cr_accept(cr, link.ep.handle, 2, answer));
        link.peer.expect(reply(revision, flags, (revision == 2 ? depths(7, 4) : "") + "me"));
        link.ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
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
        std::set<Octets> wanted{rdmap::send(1, contents(message))};
        if (signal.chosen == kByRead) wanted.insert(rdmap::read_response(kNowhere, ""));
        while (!wanted.empty()) REQUIRE(wanted.erase(link.peer.get_frame()) == 1);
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
        return connect(reply(2, enhanced, depths(4, 4, kPeerToPeer | signal)));
    };
    const Link by_write = connect_with(kByWrite);
    by_write.peer.expect_frame(rdmap::write(kNowhere, ""));
    exchange(by_write);

    const Link by_read = connect_with(kByRead);
    by_read.peer.expect_frame(rdmap::read_request(1, kNowhere, kNowhere));
    by_read.peer.put_frame(rdmap::read_response(kNowhere, ""));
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

TEST_CASE_FIXTURE(Host, "initiator: a peer that hangs up on revision 2 is offered revision 1") {
    for (const bool hangs_up_again : {false, true}) {
        const Endpoint ep = dial().ep;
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

    const Link link =
        accept(request(2, enhanced, depths(3, 1000)), reply(2, enhanced, depths(128, 3)));
    exchange(link);
    expect_read_depth(link, 3);
}

TEST_CASE_FIXTURE(Host, "read depth: all ones leaves it to the programs, and is answered in kind") {
    const Link link = accept(request(2, enhanced, depths(0x3FFF, 0x3FFF)),
                             reply(2, enhanced, depths(0x3FFF, 0x3FFF)));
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
        if (count == 129) return link.expect_terminate(0x1202);
        for (std::uint32_t i = 0; i < count; ++i) {
            link.peer.expect_frame(rdmap::read_response(kThere, contents(source)));
        }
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

// ---- Operations ----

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

// ---- Bad peers ----

TEST_CASE("keys: they differ from one IA to the next, and follow no step") {
    std::set<std::uint32_t> keys;
    std::set<std::uint32_t> steps;
    for (int i = 0; i < 4; ++i) {
        Node node;
        for (std::uint32_t n = 0, last = 0; n < 16; ++n) {
            const std::uint32_t key = node.region(8).remote_key;
            keys.insert(key);
            steps.insert(key - last);
            last = key;
        }
    }
    CHECK(keys.size() > 60);
    CHECK(steps.size() > 60);
}

TEST_CASE_FIXTURE(Host, "a bad key, range, privilege or PZ moves no byte, and harms no one else") {
    const Link bystander = accept();
    const Bytes memory = allocate(256);
    const Bytes middle{memory.data + 64, 128};
    const Region good = enrol(middle);
    const Region freed = enrol(middle);
    ok(dat_lmr_free(freed.lmr));
    const auto moved = [&](std::int64_t by) {
        return DAT_RMR_TRIPLET{good.remote().virtual_address + by, 16, good.remote_key};
    };
    const auto under = [&](std::uint32_t key) {
        return DAT_RMR_TRIPLET{good.remote().virtual_address, 16, key};
    };
    const int local = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
    const auto without = [&](int access) {
        return under(enrol(middle, (kEveryAccess & ~access) | local).remote_key);
    };

    // DDP checks a write, and RDMAP a request.
    struct Offence {
        DAT_RMR_TRIPLET target;
        std::uint16_t of_write;
        std::uint16_t of_request;
    };
    const Offence offences[] = {
        {under(0), 0x1100, 0x0100},
        {under(good.remote_key ^ 0x8000'0000), 0x1100, 0x0100},
        {under(freed.remote_key), 0x1100, 0x0100},
        {moved(-8), 0x1101, 0x0101},
        {moved(128), 0x1101, 0x0101},
        {{~0ULL - 7, 16, good.remote_key}, 0x1101, 0x0101},
        {under(enrol(middle, kEveryAccess, zone()).remote_key), 0x1102, 0x0103},
    };
    const auto refused = [&](const Octets& segment, std::uint16_t reason) {
        const Link link = accept();
        link.peer.put_frame(segment);
        link.expect_terminate(reason);
        REQUIRE(memory.is_clear());
    };
    const Octets payload(16, 'x');
    for (const Offence& offence : offences) {
        INFO("offence ", &offence - offences);
        refused(rdmap::write(offence.target, payload), offence.of_write);
        refused(rdmap::read_request(1, kThere, offence.target), offence.of_request);
        refused(rdmap::fetch_add(1, 1, offence.target, 1), offence.of_request);
    }
    refused(rdmap::write(moved(113), payload), 0x1101);
    refused(rdmap::write(moved(0), Octets(65'000, 'x')), 0x1101);
    refused(rdmap::read_request(1, kThere, moved(113)), 0x0101);
    refused(rdmap::write(without(DAT_MEM_PRIV_REMOTE_WRITE_FLAG), payload), 0x0102);
    refused(rdmap::read_request(1, kThere, without(DAT_MEM_PRIV_REMOTE_READ_FLAG)), 0x0102);
    refused(rdmap::fetch_add(
                1, 1, under(enrol(middle, local | DAT_MEM_PRIV_REMOTE_READ_FLAG).remote_key), 1),
            0x0102);
    refused(rdmap::fetch_add(1, 1, moved(4), 1), 0x0207);

    bystander.peer.put_frame(rdmap::write(moved(112), payload));
    exchange(bystander);
    CHECK(contents(good.from(112)) == payload);
}

TEST_CASE_FIXTURE(Host, "a read response lands only where its read asked") {
    const Region memory = region(24);
    const DAT_RMR_TRIPLET sink = as_sink(memory.part(8, 8));
    const std::pair<Octets, std::uint16_t> responses[] = {
        {rdmap::read_response(as_sink(memory), "12345678"), 0x1101},
        {rdmap::read_response(sink, "123456789"), 0x1101},
        {rdmap::read_response(sink, "1234567"), 0x1101},
        {rdmap::tagged(2, ~sink.rmr_context, sink.virtual_address, "12345678"), 0x1100},
        {rdmap::atomic_response(1, 1, 5), 0x0206}};
    for (const auto& [response, reason] : responses) {
        const Link link = connect();
        ok(link.ep.read(memory.part(8, 8), kThere, 1));
        link.peer.expect_frame(rdmap::read_request(1, sink, kThere));
        link.peer.put_frame(response);
        link.expect_terminate(reason);
        expect_flush(link.ep.requests, 1);
        CHECK(memory.is_clear());
    }
}

TEST_CASE_FIXTURE(Host, "a key that is freed in the middle of a frame stops the rest") {
    const Link link = accept();
    const Region sink = region(40'000);
    const Octets frame = link.peer.framed(rdmap::write(sink.remote(), Octets(sink.size, 'x')));
    link.peer.put(frame.substr(0, 1000));
    REQUIRE(eventually([&] { return !sink.is_clear(); }));
    ok(dat_lmr_free(sink.lmr));
    link.peer.put(frame.substr(1000));
    link.expect_terminate(0x1100);
    CHECK(sink.from(1000).is_clear());
}

TEST_CASE_FIXTURE(Host, "a malformed or oversized frame gets a Terminate, and harms no one else") {
    const Link bystander = accept();
    const Region memory = region(64);
    const Octets send = rdmap::send(1, "hello");
    const Octets write = rdmap::write(memory.remote(), "hello");
    const Octets read = rdmap::read_request(1, kThere, memory.remote());
    const auto with = [](Octets segment, std::size_t at, int octet) {
        segment[at] = static_cast<char>(octet);
        return segment;
    };
    const std::pair<Octets, std::uint16_t> frames[] = {
        {with(send, 0, 0x42), 0x1206},   // DDP's version
        {with(write, 0, 0xC0), 0x1104},  // the same
        {with(send, 1, 0x83), 0x0205},   // RDMAP's version
        {with(send, 1, 0x4F), 0x0206},   // no such opcode
        {with(send, 1, 0x40), 0x0206},   // an untagged write
        {with(write, 1, 0x43), 0x0206},  // a tagged send
        {rdmap::untagged(3, 4, 1, "hello"), 0x1201},
        {rdmap::send(2, "hello"), 0x1203},
        {rdmap::untagged(3, 0, 1, "hello", 1), 0x1204},
        {rdmap::send(1, Octets(33, 'x')), 0x1205},
        {rdmap::send(1, Octets(65'535 - 18, 'x')), 0x1205},
        {rdmap::untagged(4, 0, 1, "", 0, true, ~memory.remote_key), 0x0109},
        {send.substr(0, 17), 0x0207},
        {read + "x", 0x1205},
        {read.substr(0, read.size() - 1), 0x0207},
        {with(read, 0, 0x01), 0x0207},  // not its message's last
        {with(rdmap::fetch_add(1, 1, memory.remote(), 1), 21, 1), 0x0206},
        {rdmap::untagged(8, 0, 1, "1234"), 0x0207},
        {rdmap::read_response(as_sink(memory), "hello"), 0x0206},
        {rdmap::atomic_response(1, 1, 1), 0x0206},
    };
    for (const auto& frame : frames) {
        INFO("frame ", &frame - frames);
        const Link link = accept();
        ok(link.ep.receive(memory.part(0, 32), 1));
        link.peer.put_frame(frame.first);
        link.expect_terminate(frame.second);
        CHECK(expect_completion(link.ep.receives, 1).status != DAT_DTO_SUCCESS);
        REQUIRE(memory.is_clear());
    }
    exchange(bystander);
}

TEST_CASE_FIXTURE(Host,
                  "a truncated frame or a bad CRC gets a Terminate, and its tail is withheld") {
    const Link bystander = accept();
    const Region sink = region(20);
    for (const std::size_t length : {1, 4, 19, 20, 30, 40, 43, 44}) {
        INFO(length, " bytes");
        const Link link = accept(request(1, crc), reply(1, crc));
        ok(link.ep.receive(sink, 1));
        Octets frame = link.peer.framed(rdmap::send(1, Octets(20, 'x')));
        frame.back() ^= 1;
        link.peer.put(frame.substr(0, length));
        link.peer.stop_writing();
        link.expect_terminate(length == frame.size() ? 0x2002 : 0x0207);
        expect_flush(link.ep.receives, 1);
        CHECK(sink.from(12).is_clear());
    }
    exchange(bystander);
}

TEST_CASE_FIXTURE(Host, "a Terminate breaks the connection, fails the read, and gets no answer") {
    const Link link = connect();
    ok(link.ep.read(region(8), kThere, 1));
    const Octets read = link.peer.get_frame();
    link.peer.put_frame(rdmap::untagged(7, 2, 1, be(0x0100'E000, 4) + be(read.size(), 2) + read));
    CHECK(expect_completion(link.ep.requests, 1).status == DAT_DTO_ERR_REMOTE_ACCESS);
    link.ep.expect(DAT_CONNECTION_EVENT_BROKEN);
    CHECK(link.peer.ends());
}

TEST_CASE_FIXTURE(Host, "a close between frames is a disconnect, each way") {
    const Link left = accept();
    left.peer.stop_writing();
    left.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(left.peer.ends());

    const Link leaving = connect();
    ok(dat_ep_disconnect(leaving.ep.handle, DAT_CLOSE_GRACEFUL_FLAG));
    CHECK(leaving.peer.ends());
    leaving.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

}  // namespace
}  // namespace dapple::test
