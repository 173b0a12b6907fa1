#pragma once

#include <netinet/in.h>

#include <bit>
#include <cstring>

#include "test/api/fixture.h"

namespace dapple::test {

inline sockaddr_in as_ipv4(const DAT_SOCK_ADDR* address) {
    REQUIRE(address != nullptr);
    sockaddr_in result{};
    std::memcpy(&result, address, sizeof result);
    return result;
}

// An IP address of the node's IA, for a test that sets its port. Loopback means the IA's own.
inline DAT_SOCK_ADDR ip_address_of(const Node& node) {
    if (!device().addressed_by_lid) return node.address;
    return std::bit_cast<DAT_SOCK_ADDR>(sockaddr_in{AF_INET, 0, {htonl(INADDR_LOOPBACK)}});
}

inline bool same_host(const DAT_SOCK_ADDR* one, const DAT_SOCK_ADDR& other) {
    if (one != nullptr && device().addressed_by_lid)
        return std::memcmp(one, &other, sizeof other) == 0;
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
