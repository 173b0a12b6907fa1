// Each kind of service point.

#include "test/api/strangers.h"

namespace dapple::test {
namespace {

TEST_CASE_FIXTURE(Strangers, "PSP: a qualifier has one listener at a time") {
    CHECK(far.listen().qualifier != listener.qualifier);
    const Node neighbour;
    Listener rival = neighbour.vacant_listener();
    const auto listen_on = [&](const Node& node, DAT_EVD_HANDLE evd) {
        return dat_psp_create(node.ia, rival.qualifier, evd, DAT_PSP_CONSUMER_FLAG, &rival.psp);
    };
    ok(listen_on(neighbour, rival.evd));
    DAT_PSP_HANDLE first = rival.psp;
    fails(listen_on(neighbour, rival.evd), DAT_CONN_QUAL_IN_USE);
    if (device().addressed_by_lid) {
        ok(listen_on(far, listener.evd));
        first = rival.psp;
    }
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
    common.address = ip_address_of(far);
    sockaddr_in address = as_ipv4(&common.address);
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

}  // namespace
}  // namespace dapple::test
