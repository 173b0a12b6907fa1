// An endpoint's attributes, its queues, and what a post checks.

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

struct Idleness {
    DAT_BOOLEAN receives;
    DAT_BOOLEAN requests;
};

Idleness idleness(const Endpoint& ep) {
    Idleness result{};
    ok(dat_ep_get_status(ep.handle, nullptr, &result.receives, &result.requests));
    return result;
}

TEST_CASE_FIXTURE(Node, "EP: a query shows how it was made, whatever the mask") {
    const Endpoint ep = endpoint();
    DAT_EP_PARAM param{};
    ok(dat_ep_query(ep.handle, DAT_EP_FIELD_EP_STATE, &param));
    CHECK(param.ia_handle == ia);
    CHECK(param.ep_state == DAT_EP_STATE_UNCONNECTED);
    CHECK(param.pz_handle == pz);
    CHECK(param.recv_evd_handle == ep.receives);
    CHECK(param.request_evd_handle == ep.requests);
    CHECK(param.connect_evd_handle == ep.connections);
    CHECK(param.srq_handle == nullptr);
    CHECK(param.ep_attr.service_type == DAT_SERVICE_TYPE_RC);
    CHECK(param.ep_attr.max_recv_dtos >= 64);
    CHECK(param.ep_attr.max_request_dtos >= 64);
    CHECK(param.ep_attr.max_recv_iov >= 4);
    CHECK(param.ep_attr.max_request_iov >= 4);
}

TEST_CASE_FIXTURE(Nodes, "EP: the default attributes work, and can be queried and reused") {
    Endpoint client = near.endpoint();
    ok(dat_ep_create(near.ia, near.pz, client.receives, client.requests, client.connections,
                     nullptr, &client.handle));
    const Endpoint server = far.endpoint(client.query().ep_attr);
    join(client, server);
    expect_traffic(client, server);
    ok(client.read(near.region(8), far.region(8).remote()));
    expect_success(client.requests, 0);
}

TEST_CASE_FIXTURE(Node, "EP: the IA's limits can be had, and no more") {
    const DAT_IA_ATTR& limits = device().limits;
    const Endpoint ep = endpoint();
    const struct {
        DAT_COUNT DAT_EP_ATTR::*field;
        DAT_COUNT limit;
    } rows[] = {
        {&DAT_EP_ATTR::max_recv_dtos, limits.max_dto_per_ep},
        {&DAT_EP_ATTR::max_request_dtos, limits.max_dto_per_ep},
        {&DAT_EP_ATTR::max_recv_iov, limits.max_iov_segments_per_dto},
        {&DAT_EP_ATTR::max_request_iov, limits.max_iov_segments_per_dto},
        {&DAT_EP_ATTR::max_rdma_read_in, limits.max_rdma_read_per_ep_in},
        {&DAT_EP_ATTR::max_rdma_read_out, limits.max_rdma_read_per_ep_out},
    };
    for (const auto& row : rows) {
        INFO("row ", &row - rows);
        DAT_EP_HANDLE made = DAT_HANDLE_NULL;
        const auto create = [&](DAT_COUNT value) {
            DAT_EP_ATTR attributes = endpoint_attributes();
            attributes.*row.field = value;
            return dat_ep_create(ia, pz, ep.receives, ep.requests, ep.connections, &attributes,
                                 &made);
        };
        fails(create(-1), DAT_INVALID_PARAMETER);
        fails(create(row.limit + 1), DAT_INVALID_PARAMETER);
        ok(create(row.limit));
        ok(dat_ep_free(made));
    }
}

TEST_CASE_FIXTURE(Node, "EP: each EVD must take its stream") {
    const Endpoint ep = endpoint();
    DAT_EP_HANDLE made = DAT_HANDLE_NULL;
    fails(dat_ep_create(ia, pz, ep.connections, ep.requests, ep.connections, nullptr, &made),
          DAT_INVALID_HANDLE);
    fails(dat_ep_create(ia, pz, ep.receives, ep.connections, ep.connections, nullptr, &made),
          DAT_INVALID_HANDLE);
    fails(dat_ep_create(ia, pz, ep.receives, ep.requests, ep.requests, nullptr, &made),
          DAT_INVALID_HANDLE);
    DAT_CONN_QUAL qualifier = 0;
    fails(dat_psp_create_any(ia, &qualifier, ep.connections, DAT_PSP_CONSUMER_FLAG, &made),
          DAT_INVALID_HANDLE);
}

TEST_CASE_FIXTURE(Nodes, "EP: one that only sends needs no receive EVD") {
    Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint();
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.max_recv_dtos = 0;
    ok(dat_ep_create(near.ia, near.pz, DAT_HANDLE_NULL, client.requests, client.connections,
                     &attributes, &client.handle));
    join(client, server);
    const Region source = near.region(8);
    CHECK(client.receive(source) != DAT_SUCCESS);
    ok(server.receive(far.region(8)));
    ok(client.send(source));
    expect_success(server.receives, 0);
}

TEST_CASE_FIXTURE(Nodes, "EP: modify changes what the mask names, and keeps posted receives") {
    const Endpoint client = near.endpoint();
    Endpoint server = far.endpoint();
    const Region sink = far.region(100);
    ok(server.receive(sink, 1));

    const DAT_EVD_HANDLE old_connections = server.connections;
    DAT_EP_PARAM param{};
    param.connect_evd_handle = server.connections = far.evd(DAT_EVD_CONNECTION_FLAG);
    param.recv_evd_handle = server.receives = far.evd(DAT_EVD_DTO_FLAG);
    param.ep_attr.max_recv_dtos = 200;
    ok(dat_ep_modify(server.handle,
                     DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                         DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS,
                     &param));
    CHECK(server.query().ep_attr.max_recv_dtos >= 200);
    CHECK(server.query().request_evd_handle == server.requests);
    ok(dat_evd_free(old_connections));
    fails(dat_evd_free(server.connections), DAT_INVALID_STATE);
    for (int i = 2; i <= 200; ++i) ok(server.receive(sink, i));

    join(client, server);
    ok(client.send(near.region_with(1, 100)));
    expect_success(server.receives, 1);
    CHECK(sink.holds(1));
    fails(dat_ep_modify(server.handle, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param),
          DAT_INVALID_STATE);
}

TEST_CASE_FIXTURE(Node, "EP: modify moves it to another zone, or fails as a whole") {
    const Endpoint ep = endpoint();
    DAT_EP_PARAM param = ep.query();
    param.pz_handle = zone();
    for (const DAT_EP_PARAM_MASK fixed :
         {DAT_EP_FIELD_IA_HANDLE, DAT_EP_FIELD_EP_STATE, DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR,
          DAT_EP_FIELD_LOCAL_PORT_QUAL, DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR,
          DAT_EP_FIELD_REMOTE_PORT_QUAL}) {
        fails(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE | fixed, &param),
              DAT_INVALID_PARAMETER);
    }
    param.ep_attr.max_request_dtos = -1;
    fails(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS,
                        &param),
          DAT_INVALID_PARAMETER);
    CHECK(ep.query().pz_handle == pz);

    ok(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE, &param));
    fails(ep.receive(region(8)), DAT_PROTECTION_VIOLATION);
    ok(ep.receive(region(8, kEveryAccess, param.pz_handle)));
}

TEST_CASE_FIXTURE(Pair, "EP: its status and receive count follow the work") {
    CHECK(idleness(server).receives == DAT_TRUE);
    CHECK(idleness(server).requests == DAT_TRUE);
    const Region sink = far.region(8);
    const Region source = near.region(8);
    for (int i = 0; i < 3; ++i) ok(server.receive(sink, i));
    CHECK(idleness(server).receives == DAT_FALSE);
    for (int i = 0; i < 3; ++i) {
        DAT_COUNT held = -1;
        DAT_COUNT span = -1;
        ok(dat_ep_recv_query(server.handle, &held, &span));
        CHECK(held == 3 - i);
        CHECK(span == 3 - i);
        ok(client.send(source, i));
        expect_success(server.receives, i);
        expect_success(client.requests, i);
    }
    CHECK(idleness(server).receives == DAT_TRUE);
    CHECK(idleness(client).requests == DAT_TRUE);

    ok(client.send(near.region(16 * kMiB)));
    if (device().early_send_breaks) return client.expect_end();
    CHECK(idleness(client).requests == DAT_FALSE);
}

TEST_CASE_FIXTURE(Pair, "EP: freeing it flushes its work and tells only the peer") {
    const Region sink = near.region(8);
    for (int i = 0; i < 3; ++i) ok(client.receive(sink, i));
    ok(dat_ep_free(client.handle));
    for (int i = 0; i < 3; ++i) CHECK(expect_flush(client.receives, i).ep_handle == client.handle);
    server.expect_end();
    expect_no_event(client.connections);

    const Endpoint unconnected = near.endpoint();
    ok(unconnected.receive(sink, 3));
    ok(dat_ep_free(unconnected.handle));
    expect_flush(unconnected.receives, 3);
}

TEST_CASE_FIXTURE(Pair, "EP: watermarks are compared with its posted receives") {
    const Region sink = far.region(8);
    ok(dat_ep_set_watermark(server.handle, 2, 4));
    for (int i = 0; i < 2; ++i) ok(server.receive(sink, i));
    expect_no_event(far.async);
    for (int i = 2; i < 4; ++i) ok(server.receive(sink, i));
    CHECK(expect_async(far.async, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, server.handle) ==
          DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    expect_no_event(far.async);
    CHECK(server.state() == DAT_EP_STATE_CONNECTED);

    ok(dat_ep_set_watermark(server.handle, DAT_WATERMARK_INFINITE, 3));
    server.expect(DAT_CONNECTION_EVENT_BROKEN);
    client.expect_end();
    for (int i = 0; i < 4; ++i) expect_flush(server.receives, i);
}

TEST_CASE_FIXTURE(Nodes, "post: requests need a connection") {
    const Endpoint ep = near.endpoint();
    const Region buffer = near.region(8);
    for (const bool connecting : {false, true}) {
        if (connecting) ok(ep.connect(far.listen()));
        fails(ep.send(buffer), DAT_INVALID_STATE);
        fails(ep.write(buffer, buffer.remote()), DAT_INVALID_STATE);
        fails(ep.read(buffer, buffer.remote()), DAT_INVALID_STATE);
        ok(ep.receive(buffer));
    }
    expect_no_event(ep.requests);
}

TEST_CASE_FIXTURE(Pair, "post: a bad segment is refused at once, and the connection goes on") {
    const Region good = near.enrol({near.allocate(256).data + 64, 64});
    const DAT_RMR_TRIPLET remote = far.region(256).remote();
    Region unknown_key = good;
    unknown_key.local_key ^= 0x5A5A00;
    const Region freed = near.region(64);
    ok(client.write(freed, remote));
    expect_success(client.requests, 0);
    const Region other_zone = near.region(64, kEveryAccess, near.zone());
    const Region read_only = near.region(64, DAT_MEM_PRIV_LOCAL_READ_FLAG);
    ok(dat_lmr_free(freed.lmr));
    Region before = good;
    before.data -= 1;
    Region wrapping = good;
    wrapping.data = reinterpret_cast<std::uint8_t*>(~std::uintptr_t{7});

    const struct {
        Region segment;
        DAT_RETURN_TYPE error;
    } rows[] = {
        {unknown_key, DAT_PROTECTION_VIOLATION},   {freed, DAT_PROTECTION_VIOLATION},
        {other_zone, DAT_PROTECTION_VIOLATION},    {before, DAT_INVALID_PARAMETER},
        {good.part(1, 64), DAT_INVALID_PARAMETER}, {wrapping, DAT_INVALID_PARAMETER},
    };
    for (const auto& row : rows) {
        INFO("row ", &row - rows);
        DAT_RMR_TRIPLET fitting = remote;
        fitting.segment_length = 64;
        fails(client.send(row.segment), row.error);
        fails(client.receive(row.segment), row.error);
        fails(client.write(row.segment, fitting), row.error);
        fails(client.read(row.segment, fitting), row.error);
        DAT_LMR_TRIPLET both[] = {good.local(), row.segment.local()};
        fails(dat_ep_post_send(client.handle, 2, both, cookie(0), kNoFlags), row.error);
    }
    fails(client.receive(read_only), DAT_PRIVILEGES_VIOLATION);
    fails(client.read(read_only, far.region(64).remote()), DAT_PRIVILEGES_VIOLATION);
    fails(client.write(good, far.region(63).remote()), DAT_LENGTH_ERROR);
    expect_no_event(client.requests);
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Pair, "post: the number of segments is checked") {
    const DAT_RMR_TRIPLET remote = far.region(4 * kKiB).remote();
    const DAT_COUNT too_many = device().limits.max_iov_segments_per_dto + 1;
    std::vector<DAT_LMR_TRIPLET> list(too_many, near.region(8).local());
    const struct {
        DAT_COUNT count;
        DAT_LMR_TRIPLET* segments;
    } rows[] = {{-1, list.data()}, {too_many, list.data()}, {1, nullptr}};
    for (const auto [count, segments] : rows) {
        const DAT_EP_HANDLE ep = client.handle;
        fails(dat_ep_post_send(ep, count, segments, cookie(0), kNoFlags), DAT_INVALID_PARAMETER);
        fails(dat_ep_post_recv(ep, count, segments, cookie(0), kNoFlags), DAT_INVALID_PARAMETER);
        fails(dat_ep_post_rdma_write(ep, count, segments, cookie(0), &remote, kNoFlags),
              DAT_INVALID_PARAMETER);
        fails(dat_ep_post_rdma_read(ep, count, segments, cookie(0), &remote, kNoFlags),
              DAT_INVALID_PARAMETER);
    }
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Pair, "post: work keeps its place in the queue until it is dequeued") {
    const DAT_EP_ATTR attributes = client.query().ep_attr;
    const Region buffer = near.region(8);
    const Region sink = far.region(8);
    for (int i = 0; i < attributes.max_recv_dtos; ++i) ok(client.receive(buffer, i));
    fails(client.receive(buffer), DAT_INSUFFICIENT_RESOURCES);

    for (int i = 0; i < attributes.max_request_dtos; ++i)
        ok(client.write(buffer, sink.remote(), i));
    ok(server.send(sink));
    expect_success(server.requests, 0);
    pause_for(kMoment);
    fails(client.write(buffer, sink.remote()), DAT_INSUFFICIENT_RESOURCES);
    fails(client.receive(buffer), DAT_INSUFFICIENT_RESOURCES);

    expect_success(client.requests, 0);
    ok(client.write(buffer, sink.remote(), attributes.max_request_dtos));
    for (int i = 1; i <= attributes.max_request_dtos; ++i) expect_success(client.requests, i);
    expect_success(client.receives, 0);
    ok(client.receive(buffer));
}

TEST_CASE("post: as lax as OFA DAPL about an endpoint's sizes and a source's read access") {
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.max_message_size = attributes.max_rdma_size = 16;
    Pair pair(attributes);
    const Region source = pair.near.region(4 * kKiB, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    const Region written = pair.far.region(source.size);
    const Region received = pair.far.region(source.size);
    source.fill(1);
    ok(pair.server.receive(received));
    ok(pair.client.write(source, written.remote()));
    ok(pair.client.send(source));
    expect_success(pair.server.receives, 0);
    CHECK(written.holds(1));
    CHECK(received.holds(1));
}

TEST_CASE_FIXTURE(Pair, "post: as lax as OFA DAPL about a remote length that is larger, or 0") {
    const Region remote = far.region_with(1, 100);
    const Region local = near.region(100);
    ok(client.read(local.part(0, 60), remote.remote()));
    CHECK(expect_success(client.requests, 0).transfered_length == 60);
    CHECK(local.part(0, 60).holds(1));
    CHECK(local.from(60).is_clear());

    local.fill(2);
    ok(client.write(local, remote.part(0, 0).remote()));
    CHECK(expect_success(client.requests, 0).transfered_length == 100);
    CHECK(eventually([&] { return remote.holds(2); }));
}

TEST_CASE_FIXTURE(Pair, "post: unsignalled counts only on an endpoint that was made for it") {
    const Region source = near.region(8);
    const DAT_RMR_TRIPLET sink = far.region(8).remote();
    const Waiter waiter(client.requests);
    ok(client.write(source, sink, 1,
                    DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_UNSIGNALLED_FLAG));
    ok(client.write(source, sink, 2, DAT_COMPLETION_UNSIGNALLED_FLAG));
    ok(waiter.task.result());
    CHECK(waiter.event.event_data.dto_completion_event_data.user_cookie.as_64 == 2);
}

}  // namespace
}  // namespace dapple::test
