// Ending connections.

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

TEST_CASE_FIXTURE(Pair, "disconnect: both ends see it once, with receives flushed in order") {
    DAT_CLOSE_FLAGS flags = DAT_CLOSE_ABRUPT_FLAG;
    DAT_EP_HANDLE initiator = client.handle;
    SUBCASE("abrupt, by the client") {}
    SUBCASE("graceful, by the server") {
        flags = DAT_CLOSE_GRACEFUL_FLAG;
        initiator = server.handle;
    }
    const Region near_sink = near.region(8);
    const Region far_sink = far.region(8);
    for (int i = 0; i < 10; ++i) {
        ok(client.receive(near_sink, i));
        ok(server.receive(far_sink, i));
    }
    ok(dat_ep_disconnect(initiator, flags));
    for (const Endpoint& ep : {client, server}) {
        ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        CHECK(ep.state() == DAT_EP_STATE_DISCONNECTED);
        for (int i = 0; i < 10; ++i) {
            const Completion flushed = expect_flush(ep.receives, i);
            CHECK(flushed.ep_handle == ep.handle);
            CHECK(flushed.operation == DAT_DTO_RECEIVE);
        }
        ok(dat_ep_disconnect(ep.handle, flags));
        expect_no_event(ep.connections);
    }
}

TEST_CASE_FIXTURE(Nodes, "disconnect: when both ends do it at once, each sees DISCONNECTED") {
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint();
    for (int i = 0; i < 2 * rounds(10); ++i) {
        const auto flags = i % 2 == 0 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG;
        join(client, server);
        const Task other([&] { return dat_ep_disconnect(server.handle, flags); });
        ok(dat_ep_disconnect(client.handle, flags));
        ok(other.result());
        for (const Endpoint& ep : {client, server}) {
            ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
            ok(dat_ep_reset(ep.handle));
        }
    }
}

// The flush of its receive tells the target at once, so its disconnect races with its refusal. On
// Soft-RoCE and a busy host, the disconnect arrives first about once in twenty.
TEST_CASE_FIXTURE(Nodes, "disconnect: a target's does not hide that it refused a request") {
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint();
    const Region source = near.region(8);
    const Region closed = far.region(8, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    const int races = device().emulated && !device().iwarp ? 100 : 3;
    for (int i = 0; i < races; ++i) {
        INFO("race ", i);
        join(client, server);
        ok(server.receive(closed, 1));
        ok(client.write(source, closed.remote(), 2));
        expect_flush(server.receives, 1);
        client.expect_refusal(2);
        server.expect_end();
        for (const Endpoint& ep : {client, server}) ok(dat_ep_reset(ep.handle));
    }
}

TEST_CASE_FIXTURE(Pair, "disconnect: a graceful one waits for a send, until an abrupt one") {
    // Too long for any buffer on the way, so it waits for its receive.
    const Region message = near.region(16 * kMiB);
    ok(client.send(message, 1));
    if (device().early_send_breaks) return client.expect_end();
    ok(client.send(message.part(0, 8), 2));

    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
    expect_no_event(client.connections);
    CHECK(client.state() == DAT_EP_STATE_DISCONNECT_PENDING);
    fails(client.send(message.part(0, 8)), DAT_INVALID_STATE);
    fails(dat_ep_reset(client.handle), DAT_INVALID_STATE);

    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_flush(client.requests, 1);
    expect_flush(client.requests, 2);
    server.expect_end();
}

TEST_CASE_FIXTURE(Pair, "disconnect: after an abrupt one, no success follows a flush") {
    const Region source = near.region(64 * kKiB);
    const Region sink = far.region(source.size);
    for (int i = 0; i < 40; ++i) ok(server.receive(sink, i));
    for (int i = 0; i < 40; ++i) ok(client.send(source, i));
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
    for (const DAT_EVD_HANDLE evd : {client.requests, server.receives}) {
        bool failed = false;
        for (int i = 0; i < 40; ++i) {
            const bool succeeded = expect_completion(evd, i).status == DAT_DTO_SUCCESS;
            CHECK_FALSE((failed && succeeded));
            failed |= !succeeded;
        }
        expect_no_event(evd);
    }
}

TEST_CASE_FIXTURE(Pair, "disconnect: whatever is posted afterwards is flushed") {
    const Region buffer = near.region(8);
    const DAT_RMR_TRIPLET remote = far.region(8).remote();
    ok(dat_ep_disconnect(server.handle, DAT_CLOSE_ABRUPT_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    ok(client.receive(buffer, 1));
    ok(client.send(buffer, 2, DAT_COMPLETION_SUPPRESS_FLAG));
    ok(client.write(buffer, remote, 3));
    ok(client.read(buffer, remote, 4));
    CHECK(expect_flush(client.receives, 1).operation == DAT_DTO_RECEIVE);
    CHECK(expect_flush(client.requests, 2).operation == DAT_DTO_SEND);
    CHECK(expect_flush(client.requests, 3).operation == DAT_DTO_RDMA_WRITE);
    CHECK(expect_flush(client.requests, 4).operation == DAT_DTO_RDMA_READ);
}

TEST_CASE_FIXTURE(Pair, "reset: a disconnected endpoint connects again") {
    for (int i = 0; i < 3; ++i) {
        fails(dat_ep_reset(client.handle), DAT_INVALID_STATE);
        ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
        for (const Endpoint& ep : {client, server}) {
            ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
            fails(ep.connect(far.listen()), DAT_INVALID_STATE);
            ok(dat_ep_reset(ep.handle));
            CHECK(ep.state() == DAT_EP_STATE_UNCONNECTED);
        }
        fails(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE);

        // Resetting an unconnected endpoint leaves its receives alone.
        ok(server.receive(far.region(8), 1));
        ok(dat_ep_reset(server.handle));
        join(client, server);
        ok(client.send(near.region(8)));
        expect_success(client.requests, 0);
        expect_success(server.receives, 1);
    }
}

}  // namespace
}  // namespace dapple::test
