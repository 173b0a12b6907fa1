#pragma once

#include "test/iwarp/script.h"

// An IA on dapple-tcp whose peer is a script.
namespace dapple::test {

using namespace mpa;

inline constexpr DAT_TIMEOUT kHold = kSecond / 4;
// Places in the script's memory, which it does not have.
inline constexpr DAT_RMR_TRIPLET kThere{0x0102'0304'0506'0708, 8, 0xA1B2'C3D4};
inline constexpr DAT_RMR_TRIPLET kNowhere{0, 0, 1};

inline Octets own_depths() { return depths(0x3FFF, 4, kPeerToPeer | kByWrite | kByRead); }

inline Octets octets_of(const void* data, DAT_COUNT size) {
    return {static_cast<const char*>(data), static_cast<std::size_t>(size)};
}

inline DAT_RMR_TRIPLET as_sink(const Region& region) {
    return {region.local().virtual_address, region.local().segment_length, region.local_key};
}

struct Link {
    Endpoint ep;
    Script peer;
    bool gets_empty_reads = true;     // as all do that do not shake hands like siw
    mutable std::uint32_t reads = 0;  // that Dapple has sent

    void expect_empty_read(Where where = Where::current()) const {
        peer.expect_frame(rdmap::read_request(++reads, kNowhere, kNowhere), where);
    }
    void answer_empty_read() const { peer.put_frame(rdmap::read_response(kNowhere, "")); }
    // Shows Dapple that all it has sent was carried out.
    void confirm(Where where = Where::current()) const {
        expect_empty_read(where);
        answer_empty_read();
    }

    // Reads the frames of a send, and returns its length.
    std::size_t take_send() const {
        for (std::size_t length = 0;;) {
            const Octets frame = peer.get_frame();
            REQUIRE(number_at(frame, 1, 1) == 0x43);
            length += frame.size() - 18;
            if (number_at(frame, 0, 1) == 0x41) return length;
        }
    }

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
        if (link.gets_empty_reads) link.confirm();
        expect_success(link.ep.requests, 2);
    }

    // Posts more reads than `depth`, and answers them one at a time.
    void expect_read_depth(const Link& link, std::uint32_t depth) {
        const Region sink = region(8);
        for (std::uint32_t i = 1; i <= depth + 1; ++i) ok(link.ep.read(sink, kThere, i));
        for (std::uint32_t i = 1; i <= depth; ++i) {
            link.peer.expect_frame(rdmap::read_request(++link.reads, as_sink(sink), kThere));
        }
        CHECK(link.peer.is_silent_for(kMoment));
        link.peer.put_frame(rdmap::read_response(as_sink(sink), "12345678"));
        link.peer.expect_frame(rdmap::read_request(++link.reads, as_sink(sink), kThere));
        expect_success(link.ep.requests, 1);
        CHECK(contents(sink) == "12345678");
    }

    const Listener listener = listen();
    const ScriptedListener scripted;
};

// A connection on which the script has shown that it sends acks.
struct Acking : Host {
    Link greet(const Endpoint& passive) const {
        const Octets terms = depths(4, 4, kPeerToPeer | kByWrite);
        Link result{passive, Script(listener)};
        result.peer.put(request(2, enhanced, terms));
        ok(dat_cr_accept(listener.next_request(), passive.handle, 0, nullptr));
        result.peer.expect(reply(2, enhanced, terms));
        passive.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        result.peer.put_frame(acks::frame(0, 0));
        result.peer.expect_frame(acks::frame(0, 0));
        return result;
    }

    const Link link = greet(endpoint());
    const Script& peer = link.peer;
    const Endpoint& ep = link.ep;
    const Region word = region_with(1, 8);
};

}  // namespace dapple::test
