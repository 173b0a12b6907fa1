// Tagged messages on a connection that stands. tagged_model_test.cc has the rules of matching.

#include "test/api/tagged.h"

#include <array>

namespace dapple::test::tags {
namespace {

TEST_CASE_FIXTURE(TaggedPair, "tagged: both completions tell the tag, the data and the endpoint") {
    DAT_PROVIDER_ATTR provider{};
    ok(dat_ia_query(near.ia, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, &provider));
    CHECK(doctest::String(named_attribute(provider, DAPPLE_ATTR_TAGGED)) == "TRUE");

    // Neither region lets a peer in.
    const Region source = near.region(300 * kKiB, DAT_MEM_PRIV_LOCAL_READ_FLAG);
    const Region sink = far.region(300 * kKiB, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    constexpr std::uint64_t kTag = 0x8070'6050'4030'2010;
    constexpr std::uint64_t kData = 0xF1E2'D3C4'B5A6'9788;
    // Each side of every limit: a frame, an injection, and the two sizes of a packet.
    for (const unsigned size : {0U, 1U, 16U, 17U, 129U, 2024U, 2025U, 8168U, 8169U, 307'200U}) {
        INFO(size, " bytes");
        source.part(0, size).fill(size);
        DAT_LMR_TRIPLET segment = source.part(0, size).local();
        ok(receive(server.handle, sink, kTag, 1));
        ok(dapple_tag_send(client.handle, 1, &segment, cookie(2), kTag, &kData, kNoFlags));
        const Done sent = expect(client.requests, 2);
        const Done received = expect(server.receives, 1);
        for (const Done& done : {sent, received}) {
            CHECK(done.tag == kTag);
            CHECK(done.data == kData);
            CHECK(done.has_data == DAT_TRUE);
            CHECK(done.transfered_length == size);
            CHECK(done.posted_to == done.ep_handle);
        }
        CHECK(sent.ep_handle == client.handle);
        CHECK(sent.operation == DAT_DTO_SEND);
        CHECK(received.ep_handle == server.handle);
        CHECK(received.operation == DAT_DTO_RECEIVE);
        CHECK(sink.part(0, size).holds(size));
        CHECK(sink.from(size).is_clear());
    }
}

TEST_CASE_FIXTURE(TaggedPair,
                  "tagged: a long message waits at its sender, and short ones pass it") {
    const Region source = near.region_with(1, kLong);
    const Region sink = far.region(kLong);
    ok(send(client, source, 1, 1));
    inject(client, 77, 2);
    await(server.handle, 2);
    CHECK(await(server.handle, 1).length == kLong);
    expect_no_event(client.requests);
    DAT_BOOLEAN is_idle = DAT_TRUE;
    ok(dat_ep_get_status(client.handle, nullptr, nullptr, &is_idle));
    CHECK(is_idle == DAT_FALSE);

    source.fill(2);  // which shows that nothing has been copied yet
    ok(receive(server.handle, sink, 1, 3));
    expect(client.requests, 1);
    expect(server.receives, 3);
    CHECK(sink.holds(2));
    CHECK(eventually([&] {
        ok(dat_ep_get_status(client.handle, nullptr, nullptr, &is_idle));
        return is_idle == DAT_TRUE;
    }));
}

TEST_CASE_FIXTURE(TaggedPair, "tagged: ordinary work goes on beside it, and keeps its receives") {
    const Region ordinary = far.region(kLong);
    ok(server.receive(ordinary, 1));
    expect_crossing(near, client, far, server, kShort);
    expect_crossing(near, client, far, server, kLong);
    DAT_COUNT receives = 0;
    ok(dat_ep_recv_query(server.handle, &receives, nullptr));
    CHECK(receives == 1);
    CHECK(ordinary.is_clear());

    ok(receive(server.handle, far.region(kLong), 0, 2, kAnyTag));
    ok(client.send(near.region_with(3, kLong), 3));
    expect_success(client.requests, 3);
    expect_success(server.receives, 1);
    ok(client.write(near.region_with(4, kLong), ordinary.remote(), 4));
    expect_success(client.requests, 4);
    CHECK(eventually([&] { return ordinary.holds(4); }));
    ok(dapple_tag_cancel(server.handle, cookie(2)));
    expect(server.receives, 2, DAT_DTO_ERR_FLUSHED);

    if (device().early_send_breaks) return;
    ok(client.send(near.region(8), 5));  // which finds no receive
    expect_crossing(near, client, far, server, kLong);
}

TEST_CASE("tagged: waiting messages are bounded, and the sender waits for room") {
    constexpr std::size_t kRoom = 4 * kMiB;
    constexpr std::size_t kSize = 2000;
    constexpr std::uint64_t kFitting = kRoom / (256 + kSize);
    constexpr std::uint64_t kAll = kFitting + 20;
    Pair pair(attributes(kAll));
    const auto& [client, server] = std::pair(pair.client, pair.server);
    const Region source = pair.near.region_with(1, kSize);
    const Region sink = pair.far.region(kSize);

    std::uint64_t sent = 0;
    const auto count_sends = [&] {
        DAT_EVENT event{};
        while (dat_evd_dequeue(client.requests, &event) == DAT_SUCCESS) {
            const Done done = done_of(event);
            REQUIRE((done.status == DAT_DTO_SUCCESS && done.tag == sent++));
        }
        return sent;
    };
    for (std::uint64_t tag = 0; tag < kAll; ++tag) ok(send(client, source, tag));
    DAPPLE_TAG_MESSAGE message{};
    REQUIRE(eventually([&] {
        const bool has_come = dapple_tag_probe(server.handle, kFitting - 1, 0, &message) == 0;
        return count_sends() == kFitting && has_come;
    }));
    expect_no_event(client.requests);
    CHECK(dapple_tag_probe(server.handle, kFitting, 0, &message) == DAT_QUEUE_EMPTY);

    // The other way needs this sender's clearance, which does not wait behind its messages.
    expect_crossing(pair.far, server, pair.near, client, kLong);

    // A few receives make room for a few more.
    for (std::uint64_t tag = 0; tag < kAll; ++tag) {
        if (tag == 10) REQUIRE(eventually([&] { return count_sends() >= kFitting + 8; }));
        ok(receive(server.handle, sink, 0, tag, kAnyTag));
        count_sends();
        REQUIRE(expect(server.receives, tag).tag == tag);
    }
    CHECK(eventually([&] { return count_sends() == kAll; }));
}

TEST_CASE_FIXTURE(TaggedPair,
                  "tagged: streams each way with no completions never run out of room") {
    const int count = rounds(3000);
    const auto stream = [count](const Endpoint& ep) {
        for (int word = 1; word <= count; ++word) {
            DAT_RETURN status = DAT_SUCCESS;
            const std::uint64_t value = word;
            const bool found_room = eventually([&] {
                status = dapple_tag_inject(ep.handle, &value, sizeof value, value, nullptr);
                return DAT_GET_TYPE(status) != DAT_INSUFFICIENT_RESOURCES;
            });
            if (!found_room || status != DAT_SUCCESS) return status;
        }
        return DAT_RETURN{DAT_SUCCESS};
    };
    const Task other_way([&] { return stream(server); });
    ok(stream(client));
    ok(other_way.result());
    for (const auto& [node, ep] : {std::pair(&near, client), std::pair(&far, server)}) {
        const Region word = node->region(8);
        for (int expected = 1; expected <= count; ++expected) {
            ok(receive(ep.handle, word, 0, 0, kAnyTag));
            expect(ep.receives, 0);
            REQUIRE(word.word() == expected);
        }
        expect_no_event(ep.requests);
    }
}

TEST_CASE_FIXTURE(Nodes, "tagged: a sleeper and a CNO hear of a group's receive") {
    const DAT_CNO_HANDLE cno = far.cno();
    const DAT_EVD_HANDLE evd = far.evd(DAT_EVD_DTO_FLAG, 16, cno);
    const DAPPLE_TAG_GROUP_HANDLE group = make_group(far, evd);
    const Endpoint client = near.endpoint(attributes());
    const Endpoint server = far.endpoint(attributes());
    ok(dapple_tag_group_add(group, server.handle));
    join(client, server);
    const Region sink = far.region(kLong);

    for (const std::size_t size : {kShort, kLong}) {
        const Region source = near.region_with(size, size);
        ok(receive(group, sink, 5, 1));
        {
            const Waiter waiter(evd);
            ok(send(client, source, 5, 2));
            expect(client.requests, 2);
            ok(waiter.task.result());
            CHECK(done_of(waiter.event).ep_handle == server.handle);
        }
        ok(receive(group, sink, 6, 3));
        ok(send(client, source, 6, 4));
        DAT_EVD_HANDLE triggered = DAT_HANDLE_NULL;
        ok(dat_cno_wait(cno, kPatience, &triggered));
        CHECK(triggered == evd);
        CHECK(expect(evd, 3).posted_to == group);
        expect(client.requests, 4);
    }
}

TEST_CASE_FIXTURE(TaggedPair, "tagged: no byte moves into an LMR that has been freed") {
    const Region sink = far.region(kShort);
    ok(receive(server.handle, sink, 1, 1));
    ok(dat_lmr_free(sink.lmr));
    ok(send(client, near.region_with(1, kShort), 1, 2));
    expect(server.receives, 1, DAT_DTO_ERR_LOCAL_PROTECTION);
    CHECK(sink.is_clear());
}

TEST_CASE_FIXTURE(TaggedPair, "tagged: bad arguments are refused, and change nothing") {
    const Region region = near.region(256);
    const DAT_EP_HANDLE ep = client.handle;
    std::array<DAT_LMR_TRIPLET, 5> five{};
    five.fill(region.local());
    Region unknown = region;
    unknown.local_key ^= 0x100;
    DAPPLE_TAG_MESSAGE message{};

    fails(dapple_tag_send(ep, 5, five.data(), {}, 0, nullptr, kNoFlags), DAT_INVALID_PARAMETER);
    fails(dapple_tag_send(ep, -1, five.data(), {}, 0, nullptr, kNoFlags), DAT_INVALID_PARAMETER);
    fails(dapple_tag_send(ep, 1, nullptr, {}, 0, nullptr, kNoFlags), DAT_INVALID_PARAMETER);
    fails(send(client, region, 0, 0, DAT_COMPLETION_BARRIER_FENCE_FLAG), DAT_INVALID_PARAMETER);
    fails(send(client, unknown, 0), DAT_PROTECTION_VIOLATION);
    fails(dapple_tag_inject(ep, region.data, DAPPLE_TAG_INJECT_BYTES + 1, 0, nullptr),
          DAT_LENGTH_ERROR);
    fails(dapple_tag_inject(ep, nullptr, 1, 0, nullptr), DAT_INVALID_PARAMETER);
    fails(dapple_tag_recv(ep, 5, five.data(), {}, 0, 0), DAT_INVALID_PARAMETER);
    fails(receive(ep, unknown, 0), DAT_PROTECTION_VIOLATION);
    fails(receive(ep, near.region(8, DAT_MEM_PRIV_LOCAL_READ_FLAG), 0), DAT_PRIVILEGES_VIOLATION);
    fails(dapple_tag_recv_claimed(ep, 1, five.data(), {}, 0), DAT_INVALID_PARAMETER);
    fails(dapple_tag_probe(ep, 0, 0, nullptr), DAT_INVALID_PARAMETER);
    for (const DAT_HANDLE other : {DAT_HANDLE{}, near.pz, client.receives}) {
        fails(dapple_tag_inject(other, nullptr, 0, 0, nullptr), DAT_INVALID_HANDLE);
        fails(receive(other, region, 0), DAT_INVALID_HANDLE);
        fails(dapple_tag_claim(other, 0, 0, &message), DAT_INVALID_HANDLE);
        fails(dapple_tag_cancel(other, {}), DAT_INVALID_HANDLE);
        fails(dapple_tag_group_add(other, ep), DAT_INVALID_HANDLE);
        fails(dapple_tag_group_free(other), DAT_INVALID_HANDLE);
    }

    // A receive keeps its place in the queue until its completion is taken.
    for (int id = 0; id < 64; ++id) ok(receive(ep, region, 1, id));
    ok(dapple_tag_cancel(ep, cookie(7)));
    fails(receive(ep, region, 1), DAT_INSUFFICIENT_RESOURCES);
    expect(client.receives, 7, DAT_DTO_ERR_FLUSHED);
    ok(receive(ep, region, 1));

    expect_no_event(client.requests);
    CHECK(dapple_tag_probe(server.handle, 0, kAnyTag, &message) == DAT_QUEUE_EMPTY);
}

TEST_CASE_FIXTURE(Node, "tagged: a group takes only endpoints that fit, and outlasts them") {
    const DAT_EVD_HANDLE completions = evd(DAT_EVD_DTO_FLAG);
    DAPPLE_TAG_GROUP_HANDLE group = DAT_HANDLE_NULL;
    fails(dapple_tag_group_create(ia, pz, nullptr, 1, 1, &group), DAT_INVALID_HANDLE);
    fails(dapple_tag_group_create(ia, pz, evd(DAT_EVD_CR_FLAG), 1, 1, &group), DAT_INVALID_HANDLE);
    fails(dapple_tag_group_create(ia, pz, completions, 0, 1, &group), DAT_INVALID_PARAMETER);
    fails(dapple_tag_group_create(ia, pz, completions, 1, -1, &group), DAT_INVALID_PARAMETER);
    fails(dapple_tag_group_create(ia, pz, completions, 1, 1, nullptr), DAT_INVALID_PARAMETER);
    group = make_group(*this, completions);
    DAT_HANDLE_TYPE type{};
    ok(dat_get_handle_type(group, &type));
    CHECK(type == DAPPLE_HANDLE_TYPE_TAG_GROUP);

    DAT_EP_PARAM narrow{.pz_handle = zone(), .ep_attr = attributes()};
    narrow.ep_attr.max_recv_iov = 1;
    const Endpoint ep = endpoint(attributes());
    fails(dapple_tag_group_add(group, endpoint().handle), DAT_MODEL_NOT_SUPPORTED);
    fails(dapple_tag_group_add(group, endpoint(narrow.ep_attr).handle), DAT_INVALID_PARAMETER);
    ok(receive(ep.handle, region(8), 0, 1));
    fails(dapple_tag_group_add(group, ep.handle), DAT_INVALID_STATE);
    fails(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE, &narrow), DAT_INVALID_STATE);
    ok(dapple_tag_cancel(ep.handle, cookie(1)));
    ok(dapple_tag_group_add(group, ep.handle));
    fails(dapple_tag_group_add(group, ep.handle), DAT_INVALID_STATE);
    fails(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE, &narrow), DAT_INVALID_STATE);

    ok(receive(group, region(8), 9, 2));
    fails(dapple_tag_group_free(group), DAT_INVALID_STATE);
    fails(dat_evd_free(completions), DAT_INVALID_STATE);
    ok(dat_ep_free(ep.handle));
    expect_no_event(completions);
    ok(dapple_tag_group_free(group));
    const Done flushed = expect(completions, 2, DAT_DTO_ERR_FLUSHED);
    CHECK(flushed.ep_handle == nullptr);
    CHECK(flushed.tag == 9);
    fails(dapple_tag_group_free(group), DAT_INVALID_HANDLE);
    ok(dat_evd_free(completions));
}

}  // namespace
}  // namespace dapple::test::tags
