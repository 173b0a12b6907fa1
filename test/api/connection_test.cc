// Making and ending connections, through each kind of service point.

#include <netinet/in.h>
#include <unistd.h>

#include <cstring>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

sockaddr_in as_ipv4(const DAT_SOCK_ADDR* address) {
    REQUIRE(address != nullptr);
    sockaddr_in result{};
    std::memcpy(&result, address, sizeof result);
    return result;
}

bool same_host(const DAT_SOCK_ADDR* one, const DAT_SOCK_ADDR& other) {
    return one != nullptr && one->sa_family == AF_INET &&
           as_ipv4(one).sin_addr.s_addr == as_ipv4(&other).sin_addr.s_addr;
}

// Private data may arrive padded.
bool begins_with(void* data, DAT_COUNT size, const Bytes& sent) {
    return size >= static_cast<DAT_COUNT>(sent.size) &&
           sent.equals(static_cast<const std::uint8_t*>(data));
}

// Two unconnected endpoints and a listener.
struct Strangers : Nodes {
    Endpoint client = near.endpoint();
    Endpoint server = far.endpoint();
    Listener listener = far.listen();

    void accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE with, Where where = Where::current()) {
        ok(dat_cr_accept(cr, with, 0, nullptr), where);
        client.expect(DAT_CONNECTION_EVENT_ESTABLISHED, where);
        server.expect(DAT_CONNECTION_EVENT_ESTABLISHED, where);
        expect_traffic(client, server, where);
    }

    Listener reserve_server() const {
        Listener reserved = far.vacant_listener();
        ok(dat_rsp_create(far.ia, reserved.qualifier, server.handle, reserved.evd, &reserved.psp));
        return reserved;
    }
};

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
    altered.address.sa_family = AF_INET;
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

TEST_CASE_FIXTURE(Strangers, "PSP: a qualifier has one listener at a time") {
    CHECK(far.listen().qualifier != listener.qualifier);
    const Node neighbour;
    Listener rival = neighbour.vacant_listener();
    const auto listen_on = [&](const Node& node, DAT_EVD_HANDLE evd) {
        return dat_psp_create(node.ia, rival.qualifier, evd, DAT_PSP_CONSUMER_FLAG, &rival.psp);
    };
    ok(listen_on(neighbour, rival.evd));
    const DAT_PSP_HANDLE first = rival.psp;
    fails(listen_on(neighbour, rival.evd), DAT_CONN_QUAL_IN_USE);
    fails(listen_on(far, listener.evd), DAT_CONN_QUAL_IN_USE);
    DAT_RSP_HANDLE rsp = DAT_HANDLE_NULL;
    fails(dat_rsp_create(far.ia, rival.qualifier, server.handle, listener.evd, &rsp),
          DAT_CONN_QUAL_IN_USE);
    CHECK(server.state() == DAT_EP_STATE_UNCONNECTED);
    ok(dat_psp_free(first));
    ok(listen_on(far, listener.evd));
}

TEST_CASE_FIXTURE(Strangers, "PSP: a wide qualifier maps to a port, and is reported whole") {
    Listener wide{.evd = listener.evd, .address = far.address};
    wide.qualifier = (DAT_CONN_QUAL{1} << 40) + 20000 + getpid() % 10000;
    const auto listen_on = [&](DAT_CONN_QUAL qualifier, DAT_PSP_HANDLE* psp) {
        return dat_psp_create(far.ia, qualifier, wide.evd, DAT_PSP_CONSUMER_FLAG, psp);
    };
    while (DAT_GET_TYPE(listen_on(wide.qualifier, &wide.psp)) == DAT_CONN_QUAL_IN_USE) {
        ++wide.qualifier;
    }
    Listener port = wide;
    const DAT_CONN_QUAL period = device().qualifiers_wrap ? 65536 : 32001;
    port.qualifier = wide.qualifier % period + (device().qualifiers_wrap ? 0 : 33534);
    fails(listen_on(port.qualifier, &port.psp), DAT_CONN_QUAL_IN_USE);
    fails(listen_on(wide.qualifier + period, &port.psp), DAT_CONN_QUAL_IN_USE);

    ok(client.connect(wide));
    accept(wide.next_request(), server.handle);
    CHECK(client.query().remote_port_qual == wide.qualifier);
    ok(near.endpoint().connect(port));
    wide.next_request();
}

TEST_CASE_FIXTURE(Strangers, "PSP: a request outlives it") {
    ok(client.connect(listener));
    const DAT_CR_HANDLE cr = listener.next_request();
    ok(dat_psp_free(listener.psp));
    accept(cr, server.handle);
}

TEST_CASE_FIXTURE(Strangers, "PSP: the provider makes an endpoint for the program to complete") {
    const Listener providing = far.listen(DAT_PSP_PROVIDER_FLAG);
    ok(client.connect(providing));
    const DAT_CR_HANDLE cr = providing.next_request();
    server.handle = query_cr(cr).local_ep_handle;
    DAT_EP_PARAM param = server.query();
    CHECK(param.pz_handle == nullptr);
    CHECK(param.connect_evd_handle == nullptr);
    CHECK(param.ep_state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
    fails(dat_ep_free(server.handle), DAT_INVALID_STATE);
    fails(dat_ep_disconnect(server.handle, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE);

    SUBCASE("accepted") {
        fails(dat_cr_accept(cr, DAT_HANDLE_NULL, 0, nullptr), DAT_INVALID_STATE);
        param.pz_handle = far.pz;
        param.recv_evd_handle = server.receives;
        param.request_evd_handle = server.requests;
        param.connect_evd_handle = server.connections;
        ok(dat_ep_modify(server.handle,
                         DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                             DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                         &param));
        accept(cr, DAT_HANDLE_NULL);
        ok(dat_ep_free(server.handle));
    }
    SUBCASE("rejected") {
        ok(dat_cr_reject(cr, 0, nullptr));
        client.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
        fails(dat_ep_free(server.handle), DAT_INVALID_HANDLE);
    }
}

TEST_CASE_FIXTURE(Strangers, "RSP: it holds its endpoint until it is freed") {
    const Listener reserved = reserve_server();
    DAT_RSP_PARAM param{};
    ok(dat_rsp_query(reserved.psp, DAT_RSP_FIELD_ALL, &param));
    CHECK(param.ia_handle == far.ia);
    CHECK(param.conn_qual == reserved.qualifier);
    CHECK(param.evd_handle == reserved.evd);
    CHECK(param.ep_handle == server.handle);

    CHECK(server.state() == DAT_EP_STATE_RESERVED);
    fails(dat_ep_free(server.handle), DAT_INVALID_STATE);
    fails(server.connect(listener), DAT_INVALID_STATE);
    fails(dat_ep_disconnect(server.handle, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE);
    DAT_RSP_HANDLE second = DAT_HANDLE_NULL;
    fails(dat_rsp_create(far.ia, far.vacant_listener().qualifier, server.handle, reserved.evd,
                         &second),
          DAT_INVALID_STATE);
    ok(dat_rsp_free(reserved.psp));
    CHECK(server.state() == DAT_EP_STATE_UNCONNECTED);
    ok(dat_ep_free(server.handle));
}

TEST_CASE_FIXTURE(Strangers, "RSP: it takes a single request, for its endpoint") {
    const Listener reserved = reserve_server();
    ok(client.connect(reserved));
    const DAT_EVENT event = expect_event(reserved.evd, DAT_CONNECTION_REQUEST_EVENT);
    const DAT_CR_HANDLE cr = event.event_data.cr_arrival_event_data.cr_handle;
    CHECK(event.event_data.cr_arrival_event_data.conn_qual == reserved.qualifier);
    CHECK(query_cr(cr).local_ep_handle == server.handle);
    CHECK(server.state() == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
    fails(dat_ep_free(server.handle), DAT_INVALID_STATE);

    SUBCASE("accepted") {
        accept(cr, DAT_HANDLE_NULL);
        const Endpoint second = near.endpoint();
        ok(second.connect(reserved));
        second.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        ok(dat_rsp_free(reserved.psp));
        expect_traffic(client, server);
    }
    SUBCASE("rejected") {
        ok(dat_cr_reject(cr, 0, nullptr));
        client.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
        CHECK(server.state() == DAT_EP_STATE_UNCONNECTED);
    }
}

TEST_CASE_FIXTURE(Strangers, "CSP: it listens on a socket address") {
    Listener common = far.vacant_listener();
    sockaddr_in address = as_ipv4(&far.address);
    address.sin_port = htons(common.qualifier);
    auto* generic = reinterpret_cast<DAT_SOCK_ADDR*>(&address);
    DAT_COMM comm{AF_UNIX, SOCK_STREAM, 0};
    fails(dat_csp_create(far.ia, &comm, generic, common.evd, &common.psp), DAT_COMM_NOT_SUPPORTED);
    comm = {AF_INET, SOCK_STREAM, IPPROTO_TCP};
    ok(dat_csp_create(far.ia, &comm, generic, common.evd, &common.psp));
    DAT_CSP_HANDLE second = DAT_HANDLE_NULL;
    fails(dat_csp_create(far.ia, &comm, generic, common.evd, &second), DAT_PORT_IN_USE);

    DAT_CSP_PARAM param{};
    ok(dat_csp_query(common.psp, DAT_CSP_FIELD_ALL, &param));
    CHECK(param.ia_handle == far.ia);
    CHECK(param.evd_handle == common.evd);
    CHECK(param.comm->type == SOCK_STREAM);
    CHECK(as_ipv4(param.address_ptr).sin_port == address.sin_port);

    char word[] = "common";
    ok(dat_ep_common_connect(client.handle, generic, kPatience, sizeof word, word));
    const DAT_CR_HANDLE cr = common.next_request();
    CHECK(std::memcmp(query_cr(cr).private_data, word, sizeof word) == 0);
    accept(cr, server.handle);
    fails(dat_evd_free(common.evd), DAT_INVALID_STATE);
    ok(dat_csp_free(common.psp));
    ok(dat_evd_free(common.evd));
}

TEST_CASE_FIXTURE(Strangers, "handoff: a request moves to another service point") {
    char word[] = "passed on";
    ok(client.connect(listener, sizeof word, word));
    const DAT_CR_HANDLE first = listener.next_request();
    fails(dat_cr_handoff(first, far.vacant_listener().qualifier), DAT_INVALID_PARAMETER);
    fails(dat_cr_handoff(first, near.listen().qualifier), DAT_INVALID_PARAMETER);

    const Listener reserved = reserve_server();
    ok(dat_cr_handoff(first, reserved.qualifier));
    const DAT_EVENT event = expect_event(reserved.evd, DAT_CONNECTION_REQUEST_EVENT);
    const DAT_CR_HANDLE second = event.event_data.cr_arrival_event_data.cr_handle;
    fails(dat_cr_reject(first, 0, nullptr), DAT_INVALID_HANDLE);
    CHECK(std::memcmp(query_cr(second).private_data, word, sizeof word) == 0);
    accept(second, DAT_HANDLE_NULL);
}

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
