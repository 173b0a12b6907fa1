// The UD connection manager on a device. verbs_adapter/ud_cm has its protocol on a simulated wire.
#include <arpa/inet.h>
#include <endian.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstring>

#include "base/mapping.h"
#include "test/census.h"
#include "test/infiniband/ports.h"

namespace dapple::test {
namespace {

constexpr std::uint32_t kOfaKey = 0x78654321;

sockaddr_in ip_address(const char* text = "10.77.0.1") {
    return {.sin_family = AF_INET, .sin_addr = {::inet_addr(text)}};
}

struct TwoPorts {
    Port near{kUd, 7};
    Port far{kUd, 8};
};

TEST_CASE_FIXTURE(TwoPorts, "UD: the IA's address and Q_Key are OFA DAPL's") {
    const sockaddr_in6 address = far.address();
    CHECK(address.sin6_family == AF_INET6);
    CHECK(ntohs(address.sin6_port) == 8);
    CHECK(ntohl(address.sin6_flowinfo) > 1);
    std::uint64_t guid = 0;
    std::memcpy(&guid, &address.sin6_addr.s6_addr[8], sizeof guid);
    CHECK(be64toh(guid) == guid_of(8));
    exchange_datagrams(near, far);
    CHECK(far.journal().datagram_keys == std::vector{kOfaKey, kOfaKey});
}

TEST_CASE_FIXTURE(TwoPorts, "UD: a peer's address, as an endpoint reports it, can be dialled") {
    const Link link = connect(near, far);
    connect(far, near, link.server.query().remote_ia_address_ptr);
    connect(near, far, link.client.query().remote_ia_address_ptr);
}

TEST_CASE_FIXTURE(TwoPorts, "UD: 16 bytes of an address are enough, even where memory ends") {
    const std::size_t page = Mapping::page_size();
    const Mapping pages = Mapping::anonymous(2 * page);
    char* end = pages.as<char>() + page;
    std::memset(end, 0x5a, page);
    std::memcpy(end - sizeof(sockaddr), &far->address, sizeof(sockaddr));
    connect(near, far, end - sizeof(sockaddr));
    REQUIRE(::mprotect(end, page, PROT_NONE) == 0);
    connect(near, far, end - sizeof(sockaddr));
}

TEST_CASE("UD: with a global route, an address that lacks its GID reaches only this port") {
    const Settings grh{{"DAT_TEST_GRH", "1"}};
    Port near(kUd, 7, grh), neighbour(kUd, 7, grh), far(kUd, 8, grh);
    const auto without_gid = [](const Port& port) {
        sockaddr_in6 address = port.address();
        address.sin6_addr = {};
        return address;
    };
    const sockaddr_in6 same_lid = without_gid(neighbour), other_lid = without_gid(far);
    connect(near, neighbour, &same_lid);

    const Complaints log;
    const Endpoint client = near->endpoint();
    fails(dial(client, &other_lid, 1), DAT_INVALID_ADDRESS);
    CHECK(log.count("has no GID") == 1);
    CHECK(client.state() == DAT_EP_STATE_UNCONNECTED);
}

TEST_CASE_FIXTURE(TwoPorts, "UD: a connection holds no descriptor") {
    const std::size_t before = Census::take().descriptors;
    for (int i = 0; i < 5; ++i) connect(near, far);
    CHECK(Census::take().descriptors == before);
}

TEST_CASE_FIXTURE(TwoPorts, "UD: an IP address is served by sockets, whichever line the peer has") {
    Port by_sockets(kSockets, 9);
    const sockaddr_in address = ip_address();
    for (const auto& [caller, callee] :
         {std::pair(&near, &far), {&near, &by_sockets}, {&by_sockets, &far}}) {
        const std::size_t before = Census::take().descriptors;
        connect(*caller, *callee, &address);
        CHECK(Census::take().descriptors == before + 2);
        exchange_datagrams(*caller, *callee, &address);
    }
}

TEST_CASE("UD: DAPPLE_UCM_SOCKETS gives the line its sockets, address and Q_Key back") {
    Port near(kUd, 7, {{"DAPPLE_UCM_SOCKETS", "1"}}), far(kSockets, 8);
    CHECK(near.address().sin6_family == AF_INET);
    connect(far, near);
    exchange_datagrams(near, far);
    CHECK(near.journal().datagram_keys == std::vector<std::uint32_t>{0x01234567});
}

TEST_CASE_FIXTURE(TwoPorts, "UD: IAs on one host may all listen on one qualifier, even a low one") {
    for (const DAT_CONN_QUAL qualifier : {5000, 64536}) {
        std::vector<Listener> listeners;
        for (Port* port : {&near, &far}) {
            Listener& listener = listeners.emplace_back(
                Listener{nullptr, (*port)->evd(DAT_EVD_CR_FLAG), (*port)->address, qualifier});
            ok(dat_psp_create((*port)->ia, qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                              &listener.psp));
        }
        for (const Listener& listener : listeners) {
            ok(near->endpoint().connect(listener));
            listener.next_request();
        }
    }
}

TEST_CASE_FIXTURE(TwoPorts, "UD: a CSP on the IA's address is reached by IP address, and says so") {
    sockaddr_in6 own = far.address();
    sockaddr_in by_ip = ip_address();
    own.sin6_port = by_ip.sin_port = htons(5000);
    DAT_COMM comm{AF_INET, SOCK_STREAM, IPPROTO_TCP};
    Listener listener{.evd = far->evd(DAT_EVD_CR_FLAG), .qualifier = 5000};
    ok(dat_csp_create(far->ia, &comm, reinterpret_cast<sockaddr*>(&own), listener.evd,
                      &listener.psp));
    const auto call = [client = near->endpoint()](void* address) {
        return dat_ep_common_connect(client.handle, static_cast<sockaddr*>(address), kPatience, 0,
                                     nullptr);
    };
    const Complaints log;
    fails(call(&own), DAT_INVALID_ADDRESS);
    CHECK(log.count("DAPPLE_UCM_SOCKETS=1") == 1);
    ok(call(&by_ip));
    listener.next_request();
}

TEST_CASE("UD: the site's settings size the queues, and decide when a silent LID is unreachable") {
    Port near(kUd, 7,
              {{"DAPL_UCM_QP_SIZE", "2000"},
               {"DAPL_UCM_CQ_SIZE", "9000"},
               {"DAPL_UCM_REP_TIME", "20"},
               {"DAPL_UCM_RETRY", "3"}});
    const Journal journal = near.journal();
    CHECK(journal.queue_sizes.at(0).max_recv_wr == 2000);
    CHECK(journal.queue_sizes.at(0).max_send_wr == 2000);
    CHECK(journal.completion_sizes.at(0) >= 9000);

    sockaddr_in6 address = near.address();
    const Endpoint client = near->endpoint();
    address.sin6_port = 0;
    fails(dial(client, &address, 1), DAT_INVALID_ADDRESS);
    address.sin6_port = htons(1000);
    const std::uint64_t start = now_us();
    ok(dial(client, &address, 1));
    client.expect(DAT_CONNECTION_EVENT_UNREACHABLE);
    CHECK(now_us() - start >= (20 + 40 + 80) * 1000);
}

TEST_CASE("UD: connections, rejects and disconnects get through a port that loses and doubles") {
    const Settings lossy{{"DAT_TEST_LOSS", "25"},     {"DAPL_UCM_REP_TIME", "2"},
                         {"DAPL_UCM_RTU_TIME", "2"},  {"DAPL_UCM_DREP_TIME", "2"},
                         {"DAPL_UCM_RETRY", "30"},    {"DAPL_UCM_DREQ_RETRY", "30"},
                         {"DAPPLE_UCM_PROBE_MS", "0"}};
    Port near(kUd, 7, lossy), far(kUd, 8, lossy);
    const Listener listener = far->listen();
    std::vector<Link> kept;
    for (int i = 0; i < 10; ++i) {
        const Link link = connect(near, far);
        ok(dat_ep_disconnect((i % 2 == 0 ? link.client : link.server).handle,
                             DAT_CLOSE_ABRUPT_FLAG));
        link.client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        link.server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);

        const Endpoint unwanted = near->endpoint();
        ok(unwanted.connect(listener));
        ok(dat_cr_reject(listener.next_request(), 0, nullptr));
        unwanted.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
        kept.push_back(connect(near, far));
    }
    expect_no_event(listener.evd);

    // An IA that closes stays to repeat its disconnects.
    ok(near->close(DAT_CLOSE_ABRUPT_FLAG));
    for (const Link& link : kept) link.server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

// The listener is held until all the requests have been sent, so that most find its queue full.
TEST_CASE("UD: a storm of requests at one listener all connect") {
    const char* given = std::getenv("DAT_TEST_STORM");
    const int count = given != nullptr ? std::stoi(given) : 128;
    Port near(kUd, 7), far(kUd, 8, {{"DAPL_UCM_QP_SIZE", std::to_string(count / 8)}});
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.max_recv_dtos = attributes.max_request_dtos = 1;
    const auto endpoints = [&](Port& port) {
        const DAT_EVD_HANDLE evd = port->evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, 2 * count);
        std::vector<Endpoint> all(count, {nullptr, evd, evd, evd});
        for (Endpoint& ep : all) {
            ok(dat_ep_create(port->ia, port->pz, evd, evd, evd, &attributes, &ep.handle));
        }
        return all;
    };
    const std::vector<Endpoint> clients = endpoints(near), servers = endpoints(far);
    const Listener listener = far->listen(DAT_PSP_CONSUMER_FLAG, count);

    const std::uint64_t start = now_us();
    {
        const Port::Frozen frozen(far);
        for (const Endpoint& ep : clients)
            ok(ep.connect(listener, 0, nullptr, DAT_TIMEOUT_INFINITE));
    }
    for (const Endpoint& ep : servers) {
        ok(dat_cr_accept(listener.next_request(), ep.handle, 0, nullptr));
    }
    for (const auto* side : {&clients, &servers}) {
        for (const Endpoint& ep : *side)
            expect_event(ep.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }
    std::printf("storm: %d connections in %.1f s\n", count, (now_us() - start) / 1e6);
    expect_no_event(listener.evd);
}

// Last, since it takes the guest's addresses away.
TEST_CASE("UD: it needs no IP address") {
    REQUIRE_MESSAGE(::access("/run/guest-command", F_OK) == 0, "this test runs only in the guest");
    // NOLINTNEXTLINE(bugprone-command-processor)
    REQUIRE(std::system("ip -4 address flush dev rdma0 && ip -4 address flush dev lo") == 0);
    const Complaints log;
    Port near(kUd, 7), far(kUd, 8, {{"DAPL_SCM_NETDEV", "rdma0"}});
    connect(near, far);
    exchange_datagrams(far, near);
    CHECK(log.count("warning") == 1);
}

}  // namespace
}  // namespace dapple::test
