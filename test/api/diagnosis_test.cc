// What a failed connection prints, and the qualifiers that an ordinary user can have.

#include <arpa/inet.h>
#include <unistd.h>

#include <string>

#include "test/api/peer.h"
#include "test/api/strangers.h"

namespace dapple::test {
namespace {

// The lines so far include exactly one that has `cause`, and that names this host and a transport.
void expect_line(const Complaints& complaints, const std::string& start, const std::string& cause) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const std::string text = complaints.text();
    INFO(text);
    REQUIRE(complaints.count(cause) == 1);
    const std::size_t begin = text.rfind('\n', text.find(cause)) + 1;
    const std::string line = text.substr(begin, text.find('\n', begin) - begin);
    CHECK(line.starts_with("dapple: [" + std::string(host) + "] " + start));
    CHECK(line.find(" port ") < line.find(" over "));
    CHECK((line.find(" over verbs with ") != line.npos) == device().emulated);
}

TEST_CASE_FIXTURE(Strangers, "diagnosis: nobody listens, and then nobody accepts") {
    const Complaints complaints;
    const Listener vacant = far.vacant_listener();
    ok(client.connect(vacant));
    client.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    expect_line(complaints, "cannot connect to ", "nothing listens there");
    CHECK(complaints.count(std::to_string(vacant.qualifier)) != 0);

    const Endpoint impatient = near.endpoint();
    ok(impatient.connect(listener, 0, nullptr, kSecond / 4));
    impatient.expect(DAT_CONNECTION_EVENT_TIMED_OUT);
    expect_line(complaints, "cannot connect to ", "the connect timed out");
}

// Only the guest is sure to have no other network. test/cluster has this for the software IAs, and
// verbs_adapter/device_test.cc for rdma_cm on RoCE, which asks the link and not the routes.
TEST_CASE_FIXTURE(Strangers, "diagnosis: a device has no route") {
    const bool dials_by_tcp = device().iwarp || device().qualifiers_wrap;
    if (!device().emulated || !dials_by_tcp) return;
    const Complaints complaints;
    listener.address =
        std::bit_cast<DAT_SOCK_ADDR>(sockaddr_in{AF_INET, 0, {inet_addr("10.76.0.1")}});
    ok(client.connect(listener));
    client.expect(DAT_CONNECTION_EVENT_UNREACHABLE);
    expect_line(complaints, "cannot connect to 10.76.0.1 ", "there is no route to it");
}

TEST_CASE_FIXTURE(Pair, "diagnosis: a refused key") {
    if (device().vague_errors) return;
    const Complaints complaints;
    DAT_RMR_TRIPLET sink = far.region(8).remote();
    sink.rmr_context ^= 0x100;
    ok(client.write(near.region(8), sink, 1));
    client.expect_refusal(1);
    expect_line(complaints, "the connection with ", "the peer refused the key");
}

TEST_CASE("diagnosis: a device's retries run out while the peer has no receive") {
    if (!device().emulated || device().iwarp) return;
    const Setting retries("DAPL_RNR_RETRY", "1");
    Pair pair;
    const Complaints complaints;
    ok(pair.client.send(pair.near.region(8), 1));
    CHECK(expect_completion(pair.client.requests, 1).status != DAT_DTO_SUCCESS);
    pair.client.expect_end();
    expect_line(complaints, "the connection with ",
                "retries ran out while the peer had no receive");
}

// With the other connection managers, the peer's kernel tells of its end first.
TEST_CASE("diagnosis: a device's retries run out with no acknowledgement") {
    if (!device().addressed_by_lid) return;
    Node node;
    Peer peer("idler");
    const Endpoint ep = peer.accept(node);
    const auto target = peer.hear<DAT_RMR_TRIPLET>();
    const Complaints complaints;
    peer.kill();
    ok(ep.write(node.region(8), target, 1));
    ep.expect_end();
    expect_line(complaints, "the connection with ", "retries ran out with no acknowledgement");
}

TEST_CASE_FIXTURE(Strangers, "diagnosis: a reject and an orderly end print nothing") {
    const Complaints complaints;
    const Endpoint unwanted = near.endpoint();
    ok(unwanted.connect(listener));
    ok(dat_cr_reject(listener.next_request(), 0, nullptr));
    unwanted.expect(DAT_CONNECTION_EVENT_PEER_REJECTED);

    ok(client.connect(listener));
    accept(listener.next_request(), server.handle);
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(complaints.count("dapple: ") == 0);
}

TEST_CASE("qualifiers: an ordinary user listens on a small one, and is reached") {
    const Node node;
    Peer peer("small listener");
    const Endpoint ep = node.endpoint();
    ok(ep.connect(peer.hear<Listener>()));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    peer.tell(true);
    CHECK(peer.succeeded());
}

}  // namespace
}  // namespace dapple::test
