#include "test/api/fixture.h"

namespace dapple::test {
namespace {

// A shared queue of eight, and a connection whose server draws from it.
struct Shared : Nodes {
    Shared() {
        if (!device().shared_queues) return;
        srq = far.srq(8);
        client = near.endpoint();
        server = far.endpoint(endpoint_attributes(), srq);
        join(client, server);
    }

    // On a device with no shared queues, checks that it says so.
    bool unsupported() {
        if (device().shared_queues) return false;
        DAT_SRQ_ATTR attributes{8, 1, 0};
        fails(dat_srq_create(far.ia, far.pz, &attributes, &srq), DAT_MODEL_NOT_SUPPORTED);
        return true;
    }

    DAT_SRQ_PARAM query() const {
        DAT_SRQ_PARAM param{};
        ok(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
        return param;
    }

    DAT_RETURN post(const Region& buffer, std::uint64_t id = 0) const {
        DAT_LMR_TRIPLET segment = buffer.local();
        return dat_srq_post_recv(srq, 1, &segment, cookie(id));
    }

    // The client sends, and the server's receive with this cookie completes.
    void deliver(std::uint64_t id, Where where = Where::current()) const {
        ok(client.send(source), where);
        expect_success(client.requests, 0, where);
        expect_success(server.receives, id, where);
    }

    DAT_COUNT next_watermark(DAT_HANDLE object, Where where = Where::current()) const {
        return expect_async(far.async, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, object, where);
    }

    Region source = near.region_with(1, 100);
    Region sink = far.region(100);
    DAT_SRQ_HANDLE srq = DAT_HANDLE_NULL;
    Endpoint client{};
    Endpoint server{};
};

TEST_CASE_FIXTURE(Shared, "SRQ: a query shows how it was made and counts its receives") {
    if (unsupported()) return;
    const DAT_SRQ_PARAM param = query();
    CHECK(param.ia_handle == far.ia);
    CHECK(param.pz_handle == far.pz);
    CHECK(param.srq_state == DAT_SRQ_STATE_OPERATIONAL);
    CHECK(param.max_recv_dtos >= 8);
    CHECK(param.max_recv_iov >= 2);
    CHECK(server.query().srq_handle == srq);

    for (int i = 0; i < param.max_recv_dtos; ++i) ok(post(sink, i));
    CHECK(query().available_dto_count == param.max_recv_dtos);
    ok(client.send(source));
    REQUIRE(eventually([&] { return query().available_dto_count == param.max_recv_dtos - 1; }));
    CHECK(query().outstanding_dto_count == param.max_recv_dtos);
    fails(post(sink), DAT_INSUFFICIENT_RESOURCES);
    expect_success(server.receives, 0);
    CHECK(query().outstanding_dto_count == param.max_recv_dtos - 1);
    ok(post(sink));

    DAT_COUNT held = -1;
    DAT_COUNT span = -1;
    ok(dat_ep_recv_query(server.handle, &held, &span));
    CHECK(held == 0);
    CHECK(span == 0);
}

TEST_CASE("SRQ: endpoints take its buffers in order and report to their own EVDs") {
    on_each_data_path([] {
        Shared shared;
        if (shared.unsupported()) return;
        const Endpoint clients[] = {shared.client, shared.near.endpoint()};
        const Endpoint servers[] = {shared.server,
                                    shared.far.endpoint(endpoint_attributes(), shared.srq)};
        shared.join(clients[1], servers[1]);
        const std::size_t sizes[] = {1, 300 * kKiB, 5000, 40, 70 * kKiB, 0};
        std::vector<Region> sinks;
        for (int i = 0; i < 6; ++i)
            ok(shared.post(sinks.emplace_back(shared.far.region(300 * kKiB)), i));

        for (int i = 0; i < 6; ++i) {
            ok(clients[i % 2].send(shared.near.region_with(i, sizes[i] + 1).part(0, sizes[i])));
            const Completion received = expect_success(servers[i % 2].receives, i);
            CHECK(received.ep_handle == servers[i % 2].handle);
            CHECK(received.transfered_length == sizes[i]);
            CHECK(sinks[i].part(0, sizes[i]).holds(i));
        }
    });
}

TEST_CASE_FIXTURE(Shared, "SRQ: a send waits for a buffer") {
    if (unsupported()) return;
    ok(client.send(source));
    if (device().early_send_breaks) return client.expect_end();
    expect_no_event(server.receives);
    ok(post(sink, 1));
    CHECK(eventually([&] { return sink.holds(1); }));
    expect_success(server.receives, 1);
}

TEST_CASE_FIXTURE(Shared, "SRQ: attributes and posts are checked") {
    if (unsupported()) return;
    const DAT_IA_ATTR& limits = device().limits;
    for (DAT_SRQ_ATTR attributes : std::initializer_list<DAT_SRQ_ATTR>{
             {-1, 1, 0}, {limits.max_recv_per_srq + 1, 1, 0}, {8, -1, 0}, {8, 10'000, 0}}) {
        DAT_SRQ_HANDLE made = DAT_HANDLE_NULL;
        fails(dat_srq_create(far.ia, far.pz, &attributes, &made), DAT_INVALID_PARAMETER);
    }
    fails(post(far.region(8, kEveryAccess, far.zone())), DAT_PROTECTION_VIOLATION);
    fails(post(far.region(8, DAT_MEM_PRIV_LOCAL_READ_FLAG)), DAT_PRIVILEGES_VIOLATION);
    fails(post(sink.part(1, sink.size)), DAT_INVALID_PARAMETER);
    fails(server.receive(sink), DAT_INVALID_STATE);
    CHECK(query().outstanding_dto_count == 0);
}

TEST_CASE_FIXTURE(Shared, "SRQ: a resize keeps its buffers") {
    if (unsupported()) return;
    for (int i = 0; i < 6; ++i) ok(post(sink, i));
    deliver(0);
    fails(dat_srq_resize(srq, 4), DAT_INVALID_STATE);
    ok(dat_srq_resize(srq, 40));
    CHECK(query().max_recv_dtos >= 40);
    for (int i = 6; i <= 40; ++i) ok(post(sink, i));
    for (int i = 1; i <= 36; ++i) deliver(i);
    ok(dat_srq_resize(srq, 4));
    for (int i = 37; i <= 40; ++i) deliver(i);
}

TEST_CASE_FIXTURE(Shared, "SRQ: the low watermark is reported once for each setting") {
    if (unsupported()) return;
    for (int i = 0; i < 6; ++i) ok(post(sink, i));
    fails(dat_srq_set_lw(srq, query().max_recv_dtos + 1), DAT_INVALID_PARAMETER);
    ok(dat_srq_set_lw(srq, 4));
    CHECK(query().low_watermark == 4);
    deliver(0);
    deliver(1);
    expect_no_event(far.async);
    deliver(2);
    CHECK(next_watermark(srq) == DAT_SRQ_LOW_WATERMARK_EVENT);
    deliver(3);
    expect_no_event(far.async);

    // It is below the mark already.
    ok(dat_srq_set_lw(srq, 4));
    CHECK(next_watermark(srq) == DAT_SRQ_LOW_WATERMARK_EVENT);
    deliver(4);
    expect_no_event(far.async);
}

TEST_CASE_FIXTURE(Shared, "SRQ: it cannot shrink below its low watermark") {
    if (unsupported()) return;
    ok(dat_srq_set_lw(srq, 4));
    fails(dat_srq_resize(srq, 3), DAT_INVALID_STATE);
    ok(dat_srq_resize(srq, 4));
}

TEST_CASE_FIXTURE(Shared, "SRQ: an endpoint's watermarks trip only at 0") {
    if (unsupported()) return;
    for (int i = 0; i < 6; ++i) ok(post(sink, i));
    ok(dat_ep_set_watermark(server.handle, 1, 1));
    deliver(0);
    expect_no_event(far.async);

    ok(dat_ep_set_watermark(server.handle, 0, DAT_WATERMARK_INFINITE));
    deliver(1);
    CHECK(next_watermark(server.handle) == DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    deliver(2);
    expect_no_event(far.async);

    ok(dat_ep_set_watermark(server.handle, DAT_WATERMARK_INFINITE, 0));
    ok(client.send(source));
    expect_completion(server.receives, 3);
    server.expect(DAT_CONNECTION_EVENT_BROKEN);
    client.expect_end();
}

TEST_CASE_FIXTURE(Shared, "SRQ: each disconnect is reported, and leaves the buffers in it") {
    if (unsupported()) return;
    for (int i = 0; i < 3; ++i) ok(post(sink, i));
    for (int i = 0; i < 2; ++i) {
        ok(dat_ep_disconnect(i == 0 ? client.handle : server.handle, DAT_CLOSE_ABRUPT_FLAG));
        expect_async(far.async, DAT_ASYNC_ERROR_EP_BROKEN, server.handle);
        for (const Endpoint& ep : {client, server}) {
            ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
            ok(dat_ep_reset(ep.handle));
        }
        expect_no_event(server.receives);
        expect_no_event(far.async);
        join(client, server);
        deliver(i);
    }
    fails(dat_srq_free(srq), DAT_INVALID_STATE);
    ok(dat_ep_free(server.handle));
    CHECK(query().available_dto_count == 1);
    ok(dat_srq_free(srq));
}

}  // namespace
}  // namespace dapple::test
