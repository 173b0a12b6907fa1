#pragma once

#include <netinet/in.h>

#include <cstring>

#include "test/api/fixture.h"

namespace dapple::test {

inline sockaddr_in as_ipv4(const DAT_SOCK_ADDR* address) {
    REQUIRE(address != nullptr);
    sockaddr_in result{};
    std::memcpy(&result, address, sizeof result);
    return result;
}

inline bool same_host(const DAT_SOCK_ADDR* one, const DAT_SOCK_ADDR& other) {
    return one != nullptr && one->sa_family == AF_INET &&
           as_ipv4(one).sin_addr.s_addr == as_ipv4(&other).sin_addr.s_addr;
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

}  // namespace dapple::test
