// Making connections.

#include <unistd.h>

#include "test/api/strangers.h"

namespace dapple::test {
namespace {

// Private data may arrive padded.
bool begins_with(void* data, DAT_COUNT size, const Bytes& sent) {
    return size >= static_cast<DAT_COUNT>(sent.size) &&
           sent.equals(static_cast<const std::uint8_t*>(data));
}

TEST_CASE_FIXTURE(Strangers, "connect: states, addresses and ports on the way") {
    DAT_PSP_PARAM psp{};
    ok(dat_psp_query(listener.psp, DAT_PSP_FIELD_ALL, &psp));
    CHECK(psp.ia_handle == far.ia);
    CHECK(psp.conn_qual == listener.qualifier);
    CHECK(psp.evd_handle == listener.evd);
    CHECK(psp.psp_flags == DAT_PSP_CONSUMER_FLAG);

    CHECK(client.state() == DAT_EP_STATE_UNCONNECTED);
    ok(client.connect(listener));
    CHECK(client.state() == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
    fails(client.connect(listener), DAT_INVALID_STATE);

    const auto arrival =
        expect_event(listener.evd, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
    CHECK(same_host(arrival.local_ia_address_ptr, far.address));
    CHECK(arrival.truncate_flag == DAT_FALSE);
    const DAT_CR_PARAM request = query_cr(arrival.cr_handle);
    CHECK(same_host(request.remote_ia_address_ptr, near.address));
    CHECK(request.local_ep_handle == nullptr);
    accept(arrival.cr_handle, server.handle);
    fails(dat_cr_reject(arrival.cr_handle, 0, nullptr), DAT_INVALID_HANDLE);

    const DAT_EP_PARAM active = client.query();
    const DAT_EP_PARAM passive = server.query();
    CHECK(active.ep_state == DAT_EP_STATE_CONNECTED);
    CHECK(passive.ep_state == DAT_EP_STATE_CONNECTED);
    CHECK(same_host(active.local_ia_address_ptr, near.address));
    CHECK(same_host(active.remote_ia_address_ptr, far.address));
    CHECK(same_host(passive.remote_ia_address_ptr, near.address));
    CHECK(active.remote_port_qual == listener.qualifier);
    CHECK(passive.local_port_qual == listener.qualifier);
    CHECK(passive.remote_port_qual == active.local_port_qual);
    CHECK(passive.remote_port_qual == request.remote_port_qual);
    fails(client.connect(listener), DAT_INVALID_STATE);
}

TEST_CASE_FIXTURE(Strangers, "connect: private data crosses with a request, accept and reject") {
    for (const DAT_COUNT size : {1, device().max_private_data}) {
        const Region question = near.region_with(1, size);
        const Region answer = far.region_with(2, size);
        for (const bool accepting : {true, false}) {
            INFO(size, " bytes, accepting: ", accepting);
            client = near.endpoint();
            server = far.endpoint();
            ok(client.connect(listener, size, question.data));
            const DAT_CR_HANDLE cr = listener.next_request();
            const DAT_CR_PARAM request = query_cr(cr);
            CHECK(begins_with(request.private_data, request.private_data_size, question));

            ok(accepting ? dat_cr_accept(cr, server.handle, size, answer.data)
                         : dat_cr_reject(cr, size, answer.data));
            const auto reply = client.expect(accepting ? DAT_CONNECTION_EVENT_ESTABLISHED
                                                       : DAT_CONNECTION_EVENT_PEER_REJECTED);
            CHECK(begins_with(reply.private_data, reply.private_data_size, answer));
            if (accepting) {
                CHECK(server.expect(DAT_CONNECTION_EVENT_ESTABLISHED).private_data_size == 0);
            }
        }
    }
}

TEST_CASE_FIXTURE(Strangers, "connect: a request's private data can be changed and sent back") {
    char word[] = "ping";
    ok(client.connect(listener, sizeof word, word));
    const DAT_CR_HANDLE cr = listener.next_request();
    auto* data = static_cast<char*>(query_cr(cr).private_data);
    data[1] = 'o';
    ok(dat_cr_accept(cr, server.handle, sizeof word, data));
    const auto reply = client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    // It lasts until the endpoint is freed or reset.
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(std::memcmp(reply.private_data, "pong", sizeof word) == 0);
}

TEST_CASE_FIXTURE(Strangers, "connect: bad private data is refused and changes nothing") {
    const Bytes data = near.allocate(70'000);
    for (const DAT_COUNT size : {-1, 70'000}) {
        fails(client.connect(listener, size, data.data), DAT_INVALID_PARAMETER);
    }
    fails(client.connect(listener, 4, nullptr), DAT_INVALID_PARAMETER);
    ok(client.connect(listener));
    const DAT_CR_HANDLE cr = listener.next_request();
    for (const DAT_COUNT size : {-1, 70'000}) {
        fails(dat_cr_accept(cr, server.handle, size, data.data), DAT_INVALID_PARAMETER);
        fails(dat_cr_reject(cr, size, data.data), DAT_INVALID_PARAMETER);
    }
    fails(dat_cr_accept(cr, server.handle, 4, nullptr), DAT_INVALID_PARAMETER);
    fails(dat_cr_reject(cr, 4, nullptr), DAT_INVALID_PARAMETER);
    accept(cr, server.handle);
}

TEST_CASE_FIXTURE(Strangers, "connect: the address may carry any port, but no other family") {
    Listener altered = listener;
    altered.address.sa_family = AF_UNIX;
    fails(client.connect(altered), DAT_INVALID_ADDRESS);
    altered.address = ip_address_of(far);
    altered.address.sa_data[0] = altered.address.sa_data[1] = 0x11;
    ok(client.connect(altered));
    accept(listener.next_request(), server.handle);
}

TEST_CASE_FIXTURE(Strangers, "connect: each way of failing has its event, and flushes receives") {
    ok(client.receive(near.region(8), 1));
    SUBCASE("rejected") {
        ok(client.connect(listener));
        ok(dat_cr_reject(listener.next_request(), 0, nullptr));
        client.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
    }
    SUBCASE("nobody listens") {
        ok(client.connect(far.vacant_listener()));
        client.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
    SUBCASE("nobody answers") {
        const std::uint64_t start = now_us();
        ok(client.connect(listener, 0, nullptr, 5 * kMoment));
        client.expect(DAT_CONNECTION_EVENT_TIMED_OUT);
        CHECK(now_us() - start >= 5 * kMoment);
    }
    SUBCASE("given up") {
        ok(client.connect(listener));
        listener.next_request();
        ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
        client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
    SUBCASE("the listener's IA closes") {
        ok(client.connect(listener));
        listener.next_request();
        ok(far.close(DAT_CLOSE_ABRUPT_FLAG));
        client.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
    CHECK(client.state() == DAT_EP_STATE_DISCONNECTED);
    expect_flush(client.receives, 1);
    expect_no_event(client.connections);
}

TEST_CASE_FIXTURE(Strangers, "connect: a time-out does not touch a connection that was made") {
    const DAT_TIMEOUT timeout = device().emulated ? 2 * kSecond : kSecond / 2;
    ok(client.connect(listener, 0, nullptr, timeout));
    accept(listener.next_request(), server.handle);
    pause_for(timeout);
    expect_no_event(client.connections);
    CHECK(client.state() == DAT_EP_STATE_CONNECTED);
}

TEST_CASE_FIXTURE(Strangers, "connect: accepting a requester that has gone is an error event") {
    ok(server.receive(far.region(8), 1));
    ok(client.connect(listener));
    const DAT_CR_HANDLE cr = listener.next_request();
    ok(dat_ep_free(client.handle));
    pause_for(5 * kMoment);
    ok(dat_cr_accept(cr, server.handle, 0, nullptr));
    if (device().requests_linger) {
        server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        server.expect_end();
    } else {
        server.expect(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    }
    CHECK(server.state() == DAT_EP_STATE_DISCONNECTED);
    expect_flush(server.receives, 1);
}

TEST_CASE_FIXTURE(Strangers, "connect: it may come just before the listener") {
    Listener late = far.vacant_listener();
    ok(client.connect(late));
    pause_for(kMoment);
    ok(dat_psp_create(far.ia, late.qualifier, late.evd, DAT_PSP_CONSUMER_FLAG, &late.psp));
    accept(late.next_request(), server.handle);
}

TEST_CASE_FIXTURE(Strangers, "connect: the passive side may send first") {
    const Region sink = near.region(100);
    ok(client.receive(sink));
    join(client, server);
    ok(server.send(far.region_with(1, 100)));
    expect_success(client.receives, 0);
    CHECK(sink.holds(1));
}

TEST_CASE_FIXTURE(Node, "connect: an IA reaches itself") {
    const Endpoint client = endpoint();
    const Endpoint server = endpoint();
    const Listener listener = listen();
    const Region sink = region(100 * kKiB);
    ok(server.receive(sink));
    ok(client.connect(listener));
    ok(dat_cr_accept(listener.next_request(), server.handle, 0, nullptr));
    client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ok(client.send(region_with(1, sink.size)));
    expect_success(server.receives, 0);
    CHECK(sink.holds(1));
}

TEST_CASE_FIXTURE(Strangers, "connect: only an unconnected endpoint of the same IA can accept") {
    const Endpoint taken = far.endpoint();
    join(near.endpoint(), taken);
    ok(client.connect(listener));
    const DAT_CR_HANDLE cr = listener.next_request();
    fails(dat_cr_accept(cr, taken.handle, 0, nullptr), DAT_INVALID_STATE);
    fails(dat_cr_accept(cr, near.endpoint().handle, 0, nullptr), DAT_INVALID_HANDLE);
    fails(dat_cr_accept(cr, DAT_HANDLE_NULL, 0, nullptr), DAT_INVALID_HANDLE);
    accept(cr, server.handle);
}

TEST_CASE_FIXTURE(Strangers, "connect: a duplicate reaches the listener of the original") {
    const Endpoint original = near.endpoint();
    char word[] = "again";
    const auto duplicate = [&] {
        return dat_ep_dup_connect(client.handle, original.handle, kPatience, sizeof word, word,
                                  DAT_QOS_BEST_EFFORT);
    };
    fails(duplicate(), DAT_INVALID_STATE);
    ok(original.connect(listener));
    ok(dat_cr_accept(listener.next_request(), far.endpoint().handle, 0, nullptr));
    original.expect(DAT_CONNECTION_EVENT_ESTABLISHED);

    ok(duplicate());
    const DAT_CR_HANDLE cr = listener.next_request();
    CHECK(std::memcmp(query_cr(cr).private_data, word, sizeof word) == 0);
    accept(cr, server.handle);
    fails(duplicate(), DAT_INVALID_STATE);
}

}  // namespace
}  // namespace dapple::test
