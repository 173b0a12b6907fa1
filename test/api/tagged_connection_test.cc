// How a connection with tagged messages begins and ends.

#include <array>
#include <cstring>
#include <vector>

#include "test/api/peer.h"
#include "test/api/tagged.h"

namespace dapple::test::tags {
namespace {

void expect_no_tags(Node& node, const Endpoint& ep) {
    const Region region = node.region(8);
    DAT_LMR_TRIPLET segment = region.local();
    DAPPLE_TAG_MESSAGE message{};
    for (const DAT_RETURN status :
         {send(ep, region, 0), dapple_tag_inject(ep.handle, nullptr, 0, 0, nullptr),
          receive(ep.handle, region, 0), dapple_tag_probe(ep.handle, 0, 0, &message),
          dapple_tag_claim(ep.handle, 0, 0, &message), dapple_tag_cancel(ep.handle, {}),
          dapple_tag_recv_claimed(ep.handle, 1, &segment, {}, 1)}) {
        fails(status, DAT_MODEL_NOT_SUPPORTED);
    }
}

TEST_CASE_FIXTURE(Nodes, "tagged: with a peer that has not asked, only ordinary work goes") {
    for (const bool caller_asks : {true, false}) {
        const Endpoint client = near.endpoint(caller_asks ? attributes() : endpoint_attributes());
        const Endpoint server = far.endpoint(caller_asks ? endpoint_attributes() : attributes());
        const Endpoint& asker = caller_asks ? client : server;
        ok(receive(asker.handle, (caller_asks ? near : far).region(8), 0, 1));
        join(client, server);
        expect(asker.receives, 1, DAT_DTO_ERR_FLUSHED);
        expect_no_tags(near, client);
        expect_no_tags(far, server);
        expect_traffic(client, server);
        ok(dat_ep_disconnect(asker.handle, DAT_CLOSE_GRACEFUL_FLAG));
        client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

TEST_CASE_FIXTURE(Nodes, "tagged: the program's private data is whole, and a little less fits") {
    const Listener listener = far.listen(DAT_PSP_PROVIDER_FLAG);
    const Endpoint client = near.endpoint(attributes());
    const Bytes data = near.allocate(600);
    data.fill(1);
    const auto longest = [](const auto& attempt) {
        DAT_COUNT size = 600;
        while (DAT_GET_TYPE(attempt(size)) == DAT_INVALID_PARAMETER) --size;
        return size;
    };

    const Endpoint plain = near.endpoint();
    const DAT_COUNT usual =
        longest([&](int size) { return plain.connect(listener, size, data.data); });
    ok(dat_cr_reject(listener.next_request(), 0, nullptr));
    const DAT_COUNT asked =
        longest([&](int size) { return client.connect(listener, size, data.data); });
    CHECK(asked == usual - DAPPLE_TAG_CONNECT_BYTES);

    // The request moves to another service point, and its first is freed before the lanes come.
    const Listener other = far.listen(DAT_PSP_PROVIDER_FLAG);
    ok(dat_cr_handoff(listener.next_request(), other.qualifier));
    const DAT_CR_HANDLE request = other.next_request();
    ok(dat_psp_free(listener.psp));
    const DAT_CR_PARAM offer = query_cr(request);
    CHECK(offer.private_data_size == asked);
    CHECK(std::memcmp(offer.private_data, data.data, asked) == 0);

    // The provider's own EP can ask too.
    const Endpoint server{offer.local_ep_handle, far.evd(DAT_EVD_DTO_FLAG),
                          far.evd(DAT_EVD_DTO_FLAG), far.evd(DAT_EVD_CONNECTION_FLAG)};
    const DAT_EP_PARAM parts{.pz_handle = far.pz,
                             .recv_evd_handle = server.receives,
                             .request_evd_handle = server.requests,
                             .connect_evd_handle = server.connections,
                             .ep_attr = attributes()};
    ok(dat_ep_modify(server.handle,
                     DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE |
                         DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE,
                     &parts));
    fails(receive(server.handle, far.region(8), 0), DAT_INVALID_STATE);
    fails(dat_cr_accept(request, nullptr, 0, nullptr), DAT_INVALID_STATE);
    ok(dat_ep_modify(server.handle, DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE,
                     &parts));

    // Its qualifier can be had again at once.
    DAT_PSP_HANDLE successor = DAT_HANDLE_NULL;
    ok(dat_psp_create(far.ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &successor));
    const DAT_COUNT answered =
        longest([&](int size) { return dat_cr_accept(request, nullptr, size, data.data); });
    CHECK(answered >= device().max_private_data - DAPPLE_TAG_ACCEPT_BYTES);
    const auto answer = client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK(answer.private_data_size == answered);
    CHECK(std::memcmp(answer.private_data, data.data, answered) == 0);
    server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    expect_crossing(far, server, near, client, kLong);
    expect_no_event(listener.evd);
}

TEST_CASE_FIXTURE(Nodes, "tagged: a rejection flushes, and a reset endpoint starts afresh") {
    const DAT_EVD_HANDLE evd = near.evd(DAT_EVD_DTO_FLAG);
    const DAPPLE_TAG_GROUP_HANDLE group = make_group(near, evd);
    const Endpoint client = near.endpoint(attributes());
    ok(dapple_tag_group_add(group, client.handle));
    const Region sink = near.region(8);
    ok(receive(client.handle, sink, 1, 1));
    ok(receive(group, sink, 1, 2));
    fails(send(client, sink, 0), DAT_INVALID_STATE);

    const Listener listener = far.listen();
    ok(client.connect(listener));
    std::array reason{'n', 'o'};
    ok(dat_cr_reject(listener.next_request(), reason.size(), reason.data()));
    const auto rejection = client.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
    CHECK(std::memcmp(rejection.private_data, reason.data(), reason.size()) == 0);
    expect(client.receives, 1, DAT_DTO_ERR_FLUSHED);

    ok(dat_ep_reset(client.handle));
    const Endpoint server = far.endpoint(attributes());
    join(client, server);
    inject(server, 42, 1);
    CHECK(expect(evd, 2).ep_handle == client.handle);
    CHECK(sink.word() == 42);
}

TEST_CASE_FIXTURE(TaggedPair, "tagged: a graceful disconnect delivers all that was posted") {
    // The lanes may not be there yet.
    for (std::uint64_t word = 1; word <= 40; ++word) inject(server, word, 1);
    ok(send(server, far.region_with(1, kLong), 2, 1));
    ok(dat_ep_disconnect(server.handle, DAT_CLOSE_GRACEFUL_FLAG));
    fails(dapple_tag_inject(server.handle, nullptr, 0, 0, nullptr), DAT_INVALID_STATE);
    await(client.handle, 2);
    expect_no_event(server.connections);

    const Region sink = near.region(kLong);
    ok(receive(client.handle, sink, 2, 2));
    server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    expect(server.requests, 1);
    expect(client.receives, 2);
    CHECK(sink.holds(1));
    for (std::uint64_t word = 1; word <= 40; ++word) {
        ok(receive(client.handle, sink, 1, 3));
        expect(client.receives, 3);
        REQUIRE(sink.word() == word);
    }
    ok(receive(client.handle, sink, 1, 4));
    expect(client.receives, 4, DAT_DTO_ERR_FLUSHED);
}

TEST_CASE_FIXTURE(Nodes, "tagged: an abrupt disconnect flushes before its event, at any moment") {
    for (const bool waits_for_lanes : {false, true}) {
        const DAT_EVD_HANDLE merged = near.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
        const Endpoint client = near.endpoint_on(merged);
        const DAT_EP_PARAM tagged{.ep_attr = attributes()};
        ok(dat_ep_modify(client.handle, DAT_EP_FIELD_EP_ATTR_ALL, &tagged));
        const Endpoint server = far.endpoint(attributes());
        const Region region = near.region(kLong);
        join(client, server);
        ok(send(client, region, 1, 1, DAT_COMPLETION_SUPPRESS_FLAG));
        ok(receive(client.handle, region, 2, 2));
        if (waits_for_lanes) await(server.handle, 1);

        ok(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
        CHECK(client.state() == DAT_EP_STATE_DISCONNECTED);
        expect(merged, 1, DAT_DTO_ERR_FLUSHED);
        expect(merged, 2, DAT_DTO_ERR_FLUSHED);
        client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        ok(send(client, region, 1, 3));
        expect(merged, 3, DAT_DTO_ERR_FLUSHED);
        server.expect_end();
        DAPPLE_TAG_MESSAGE message{};
        CHECK(dapple_tag_probe(server.handle, 1, 0, &message) == DAT_QUEUE_EMPTY);
    }
}

TEST_CASE_FIXTURE(Nodes, "tagged: a killed peer flushes what names it, and nothing else") {
    const DAT_EVD_HANDLE evd = far.evd(DAT_EVD_DTO_FLAG);
    const DAPPLE_TAG_GROUP_HANDLE group = make_group(far, evd);
    const Endpoint to_victim = far.endpoint(attributes());
    const Endpoint to_survivor = far.endpoint(attributes());
    const Endpoint survivor = near.endpoint(attributes());
    for (const Endpoint& ep : {to_victim, to_survivor}) ok(dapple_tag_group_add(group, ep.handle));
    join(survivor, to_survivor);
    Peer victim("tagged sender");
    victim.accept(far, to_victim);

    const Region sink = far.region(kLong);
    ok(receive(to_victim.handle, sink, 10, 10));
    ok(receive(to_survivor.handle, sink, 10, 11));
    ok(receive(group, sink, 12, 12));
    ok(send(to_victim, sink, 13, 13));
    await(group, 3);
    DAPPLE_TAG_MESSAGE claimed{};
    ok(dapple_tag_claim(group, 2, 0, &claimed));
    victim.kill();
    to_victim.expect_end();
    expect(to_victim.receives, 10, DAT_DTO_ERR_FLUSHED);
    expect(to_victim.requests, 13, DAT_DTO_ERR_FLUSHED);

    // What came whole is still there. What was waiting at the peer has gone with it.
    DAT_LMR_TRIPLET segment = sink.local();
    ok(dapple_tag_recv_claimed(group, 1, &segment, cookie(14), claimed.claim));
    CHECK(expect(evd, 14, DAT_DTO_ERR_FLUSHED).ep_handle == to_victim.handle);
    ok(receive(group, sink, 0, 15, kAnyTag));
    CHECK(expect(evd, 15).tag == 3);
    CHECK(sink.word() == 33);

    inject(survivor, 1, 10);
    inject(survivor, 2, 12);
    expect(to_survivor.receives, 11);
    CHECK(expect(evd, 12).ep_handle == to_survivor.handle);
}

// Ordinary endpoints that speak the wire format of the manual to a tagged one.
struct ByHand : Nodes {
    using Words = std::vector<std::uint64_t>;
    static constexpr std::uint64_t kMark = 0xDA54'4147'9CE3'5B00;

    static Words swapped(Words words) {
        for (std::uint64_t& word : words) word = htobe64(word);
        return words;
    }

    ByHand() {
        const Listener listener = far.listen();
        const auto dial = [&](const Endpoint& ep, const Words& words) {
            ok(ep.connect(listener, 8 * words.size(), swapped(words).data()));
        };
        const auto answer_to = [](const Endpoint& ep, std::size_t count) {
            Words words(count);
            const auto established = ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
            std::memcpy(words.data(), established.private_data, 8 * count);
            return swapped(words);
        };
        dial(own, {kMark + 1});
        ok(dat_cr_accept(listener.next_request(), server.handle, 0, nullptr));
        const Words answer = answer_to(own, 2);
        REQUIRE(answer[1] == kMark + 2);
        server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);

        for (int i = 0; i < 8; ++i) ok(messages.receive(inbox.part(256 * i, 256), i));
        for (const std::uint64_t lane : {0, 1}) {
            const Endpoint& ep = lane == 0 ? messages : bulk;
            dial(ep, {answer[0], lane << 32 | 65536, std::uint64_t{8} << 32 | 256, kMark + 3});
            const Words greeting = answer_to(ep, 4);
            REQUIRE(greeting[0] == answer[0]);
            REQUIRE(greeting[1] == (lane << 32 | 4 * kMiB));
            REQUIRE(greeting[3] == kMark + 3);
        }
    }

    void send_packet(const Words& words) {
        const Region packet = near.region(8 * words.size());
        std::memcpy(packet.data, swapped(words).data(), packet.size);
        ok(messages.send(packet, 0, DAT_COMPLETION_SUPPRESS_FLAG));
    }

    Words next_packet(std::uint64_t number) const {
        Words words(expect_success(messages.receives, number).transfered_length / 8);
        for (std::size_t i = 0; i < words.size(); ++i)
            words[i] = inbox.from(256 * number + 8 * i).word();
        return swapped(words);
    }

    const Endpoint server = far.endpoint(attributes());
    const Endpoint own = near.endpoint();
    const Endpoint messages = near.endpoint();
    const Endpoint bulk = near.endpoint();
    const Region inbox = near.region(8 * 256);
};

TEST_CASE_FIXTURE(ByHand, "tagged: the wire is ordinary sends, in the manual's format") {
    const Region sink = far.region(kLong);
    ok(receive(server.handle, sink, 5, 1));
    send_packet({0x8100'0000'0000'0008, 5, 6, 0x0102'0304'0506'0708});
    CHECK(expect(server.receives, 1).data == 6);
    CHECK(be64toh(sink.word()) == 0x0102'0304'0506'0708);

    ok(receive(server.handle, sink, 7, 2));
    send_packet({0x02AB'CDEF'0000'0000 + 2 * kLong, 7});
    CHECK((next_packet(0) == Words{0x03AB'CDEF'0000'0000 + kLong, 0}));
    ok(bulk.send(near.region_with(1, kLong)));
    CHECK(expect(server.receives, 2, DAT_DTO_ERR_LOCAL_LENGTH).transfered_length == 2 * kLong);
    CHECK(sink.holds(1));

    // Of its eight buffers, one has had the clearance and one is for credits.
    for (std::uint64_t word = 1; word <= 7; ++word) inject(server, htobe64(word), 9);
    for (std::uint64_t word = 1; word <= 6; ++word) {
        CHECK((next_packet(word) == Words{0x0100'0000'0000'0008, 9, word}));
    }
    expect_no_event(messages.receives);
    send_packet({0x0400'0001'0000'0000, 0});
    CHECK(next_packet(7).back() == 7);
}

TEST_CASE("tagged: a packet that breaks the protocol breaks its connection") {
    for (const ByHand::Words& packet : std::vector<ByHand::Words>{
             {0x0100'0000'0000'0009, 0, 0},  // longer than its bytes
             {0x0300'0000'0000'0000, 0},     // clears what was never announced
             {0x0400'0001'0000'0000, 0},     // gives back what was never spent
         }) {
        ByHand peer;
        ok(receive(peer.server.handle, peer.far.region(8), 0, 1, kAnyTag));
        peer.send_packet(packet);
        expect(peer.server.receives, 1, DAT_DTO_ERR_FLUSHED);
        peer.server.expect(DAT_CONNECTION_EVENT_BROKEN);
        peer.own.expect_end();
    }
}

}  // namespace
}  // namespace dapple::test::tags
