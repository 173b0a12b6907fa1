// What the socket connection manager makes of its settings, the fabric cache and its port. It
// changes the guest's network, so it runs there and nowhere else, on the IA of ./dat.conf.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "base/fd.h"
#include "base/non_movable.h"
#include "test/api/fixture.h"
#include "topology/inventory.h"
#include "topology/sample_fabrics.h"
#include "verbs_adapter/socket_cm/line.h"

namespace {

struct Seen {
    ibv_qp_attr attributes;
    ibv_qp_init_attr initial;
};
std::mutex seen_mutex;
std::vector<Seen> seen;

std::mutex interlude_mutex;
std::function<void()> interlude;

bool poses_as_infiniband = false;
decltype(verbs_context::query_port) real_query_port = nullptr;

int query_posing_port(ibv_context* context, std::uint8_t number, ibv_port_attr* port, size_t size) {
    const int error = real_query_port(context, number, port, size);
    port->link_layer = IBV_LINK_LAYER_INFINIBAND;
    return error;
}

}  // namespace

// DAT hides the queue pair, so this stands in front of libibverbs and asks the device about each
// one that has become ready to send.
extern "C" [[gnu::visibility("default")]] int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr,
                                                            int attr_mask) {
    const auto real = reinterpret_cast<decltype(&ibv_modify_qp)>(::dlsym(RTLD_NEXT, __func__));
    const int error = real(qp, attr, attr_mask);
    Seen now{};
    if (error == 0 && attr->qp_state == IBV_QPS_RTS &&
        ::ibv_query_qp(qp, &now.attributes, IBV_QP_PATH_MTU | IBV_QP_AV, &now.initial) == 0) {
        const std::lock_guard lock(seen_mutex);
        seen.push_back(now);
    }
    return error;
}

// An IA makes this call once, as it opens its device.
extern "C" [[gnu::visibility("default")]] ibv_comp_channel* ibv_create_comp_channel(
    ibv_context* context) {
    if (poses_as_infiniband) {
        real_query_port = std::exchange(verbs_get_ctx(context)->query_port, query_posing_port);
    }
    return reinterpret_cast<decltype(&ibv_create_comp_channel)>(::dlsym(RTLD_NEXT, __func__))(
        context);
}

// Lets a test act while the service thread is between reading a message and looking for the next.
extern "C" [[gnu::visibility("default")]] ssize_t recv(int fd, void* buf, size_t n, int flags) {
    if (const std::lock_guard lock(interlude_mutex); interlude) std::exchange(interlude, {})();
    return ::recvfrom(fd, buf, n, flags, nullptr, nullptr);
}

namespace dapple::test {
namespace {

using topology::SamplePort;
using verbs::socket_cm::encode;
using verbs::socket_cm::Kind;
using verbs::socket_cm::Message;

// As test/guest/init sets them up.
constexpr const char* kGuestMarker = "/run/guest-command";
constexpr const char* kAddress = "10.77.0.1";
constexpr ibv_mtu kPortMtu = IBV_MTU_1024;

void in_guest(const std::string& command) {
    REQUIRE_MESSAGE(::access(kGuestMarker, F_OK) == 0, "this test runs only in the guest");
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
}

topology::Guid port_guid() { return topology::local_ports().at(0).gid.guid; }

// A new name each time, since a process reads a file once.
std::string new_file() {
    static int count = 0;
    return "/tmp/manager-test-" + std::to_string(++count);
}

std::string cache_with(SamplePort port, unsigned mtu_bytes) {
    const std::string file = new_file();
    topology::write_pair_cache(file, port, port, mtu_bytes);
    return file;
}

std::vector<Seen> take_seen() {
    const std::lock_guard lock(seen_mutex);
    return std::exchange(seen, {});
}

// Connects the two, moves a message of many packets, and returns both queue pairs' attributes.
std::vector<Seen> connect(Node& near, Node& far) {
    take_seen();
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint();
    const Listener listener = far.listen();
    const Region sink = far.region(8 * kKiB);
    ok(server.receive(sink));
    ok(client.connect(listener));
    ok(dat_cr_accept(listener.next_request(), server.handle, 0, nullptr));
    client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ok(client.send(near.region_with(1, sink.size)));
    expect_success(server.receives, 0);
    CHECK(sink.holds(1));

    std::vector<Seen> ends = take_seen();
    REQUIRE(ends.size() == 2);
    return ends;
}

std::vector<Seen> connect() {
    Nodes nodes;
    return connect(nodes.near, nodes.far);
}

void expect_mtu(const std::vector<Seen>& ends, ibv_mtu mtu) {
    for (const Seen& end : ends) CHECK(end.attributes.path_mtu == mtu);
}

std::string address_of(const Node& node) {
    return ::inet_ntoa(reinterpret_cast<const sockaddr_in&>(node.address).sin_addr);
}

struct Counted {
    const Setting counters{"DAPL_DBG_TYPE", "0x1000"};
    const Complaints log;
};

TEST_CASE_FIXTURE(Counted, "cache: its smaller MTU reaches both queue pairs") {
    expect_mtu(connect(), kPortMtu);
    const Setting cache("DAPPLE_FABRIC_CACHE", cache_with({port_guid()}, 512));
    expect_mtu(connect(), IBV_MTU_512);
    CHECK(log.count("hits 1, misses 0, fallbacks 0") == 2);
    CHECK(log.count("warning") == 0);
}

TEST_CASE_FIXTURE(Counted, "cache: the listener's decides the MTU, and the caller's cannot") {
    {
        Node without;
        const Setting cache("DAPPLE_FABRIC_CACHE", cache_with({port_guid()}, 256));
        Node with;
        expect_mtu(connect(without, with), IBV_MTU_256);
        expect_mtu(connect(with, without), kPortMtu);
    }
    CHECK(log.count("hits 2, misses 0, fallbacks 1") == 1);
    CHECK(log.count("a peer chose a larger MTU") == 1);
}

TEST_CASE_FIXTURE(Counted, "cache: a record that the port contradicts is dropped for good") {
    for (const std::string& file :
         {cache_with({.guid = port_guid(), .lid = 7}, 512), cache_with({port_guid()}, 4096)}) {
        const Setting cache("DAPPLE_FABRIC_CACHE", file);
        expect_mtu(connect(), kPortMtu);
    }
    CHECK(log.count("hits 1, misses 0, fallbacks 1") == 2);
    CHECK(log.count("hits 0, misses 1, fallbacks 0") == 2);
    CHECK(log.count("the fabric cache is wrong") == 1);
}

TEST_CASE_FIXTURE(Counted, "cache: one that is missing, damaged or of another fabric is a miss") {
    const std::string damaged = cache_with({port_guid()}, 512);
    REQUIRE(::truncate(damaged.c_str(), 100) == 0);
    for (const std::string& file : {new_file(), damaged, cache_with({port_guid() + 1}, 512)}) {
        const Setting cache("DAPPLE_FABRIC_CACHE", file);
        expect_mtu(connect(), kPortMtu);
    }
    CHECK(log.count("hits 0, misses 1, fallbacks 0") == 6);
    CHECK(log.count("warning") == 2);
}

// Soft-RoCE has no SA, so each query fails. A file for each IA gives each its own warning.
TEST_CASE_FIXTURE(Counted, "cache: on InfiniBand both sides ask the SA after a miss, and go on") {
    const Setting routing("DAPL_GLOBAL_ROUTING", "1");
    {
        poses_as_infiniband = true;
        const Setting callers("DAPPLE_FABRIC_CACHE", cache_with({port_guid() + 1}, 512));
        Node caller;
        const Setting listeners("DAPPLE_FABRIC_CACHE", cache_with({port_guid() + 1}, 512));
        Node listener;
        poses_as_infiniband = false;
        expect_mtu(connect(caller, listener), kPortMtu);
    }
    CHECK(log.count("no path from the subnet administrator") == 2);
    CHECK(log.count("hits 0, misses 1, fallbacks 0") == 2);
}

TEST_CASE("settings: a site's timers and retry counts reach the queue pairs of both managers") {
    const Setting site[] = {{"DAPL_ACK_TIMER", "0x11"},
                            {"DAPL_ACK_RETRY", "5"},
                            {"DAPL_RNR_TIMER", "9"},
                            {"DAPL_RNR_RETRY", "4"}};
    for (const char* ia : {"", "dapple-rxe0-1"}) {
        const Setting adapter("DAPPLE_ADAPTER", ia);
        for (const Seen& end : connect()) {
            CHECK(end.attributes.timeout == 17);
            CHECK(end.attributes.retry_cnt == 5);
            CHECK(end.attributes.min_rnr_timer == 9);
            CHECK(end.attributes.rnr_retry == 4);
        }
    }
}

TEST_CASE("settings: either side's DAPL_IB_MTU holds for both") {
    Node usual;
    const Setting mtu("DAPL_IB_MTU", "256");
    Node limited;
    expect_mtu(connect(usual, limited), IBV_MTU_256);
    expect_mtu(connect(limited, usual), IBV_MTU_256);
}

TEST_CASE("settings: DAPL_MAX_INLINE sizes the queue pair") {
    const Setting bytes("DAPL_MAX_INLINE", "400");
    for (const Seen& end : connect()) CHECK(end.initial.cap.max_inline_data >= 400);
}

TEST_CASE("settings: a value that makes no sense is reported and ignored") {
    const Complaints log;
    const Setting site[] = {
        {"DAPL_IB_MTU", "500"}, {"DAPL_ACK_RETRY", "8"}, {"DAPL_IB_PKEY", "0x8123"}};
    for (const Seen& end : connect()) {
        CHECK(end.attributes.path_mtu == kPortMtu);
        CHECK(end.attributes.retry_cnt == 7);
    }
    CHECK(log.count("DAPL_IB_MTU is") == 1);
    CHECK(log.count("DAPL_ACK_RETRY is") == 1);
    CHECK(log.count("DAPL_IB_PKEY is") == 2);  // each IA's port is asked
}

TEST_CASE("settings: DAPL_SCM_NETDEV picks the IA's address") {
    CHECK(address_of(Node()) == kAddress);
    const Setting loopback("DAPL_SCM_NETDEV", "lo");
    CHECK(address_of(Node()) == "127.0.0.1");

    const Complaints log;
    const Setting absent("DAPL_SCM_NETDEV", "eth9");
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    fails(dat_ia_open(device().name, 8, &async, &ia), DAT_INVALID_ADDRESS);
    CHECK(log.count("DAPL_SCM_NETDEV is \"eth9\"") == 1);
}

// GID 0 is link-local IPv6, and GID 1 is IPv4.
TEST_CASE("GIDs: the listener takes one of the caller's family") {
    Node usual;
    const Setting index("DAPPLE_GID_INDEX", "1");
    Node routed;
    for (const Seen& end : connect(routed, usual))
        CHECK(end.attributes.ah_attr.grh.sgid_index == 1);
    for (const Seen& end : connect(usual, routed))
        CHECK(end.attributes.ah_attr.grh.sgid_index == 0);
}

void write_line(const std::string& library, const std::string& port) {
    std::ofstream(std::getenv("DAT_OVERRIDE")) << device().name << " u2.0 nonthreadsafe default "
                                               << library << " dapl.2.0 \"" << port << "\" \"\"\n";
}

TEST_CASE("dat.conf: on RoCE a libdaploucm line has sockets and an IP address") {
    const Setting conf("DAT_OVERRIDE", new_file());
    write_line("libdaploucm.so.2", "rxe0 1");
    CHECK(address_of(Node()) == kAddress);
}

TEST_CASE("dat.conf: a line may name the port by its GUID") {
    const std::string guid = topology::guid_text(port_guid());
    // The two managers differ in how much private data they carry.
    const auto private_bytes = [](const std::string& library, const std::string& port) {
        const Setting conf("DAT_OVERRIDE", new_file());
        write_line(library, port);
        DAT_PROVIDER_ATTR provider{};
        ok(dat_ia_query(Node().ia, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, &provider));
        return provider.max_private_data_size;
    };
    CHECK(private_bytes("libdaploscm.so.2", guid + " 0") == 68);
    CHECK(private_bytes("libdaploucm.so.2", guid) == 68);
    CHECK(private_bytes("libdaplofa.so.2", guid + " 0") == 56);
    CHECK(private_bytes("libdapple.so.2", guid) == 56);
}

SocketAddress socket_address_of(const Listener& listener) {
    return SocketAddress::from(&listener.address)
        .value_or(SocketAddress())
        .with_port(listener.qualifier + verbs::socket_cm::kPortOffset);
}

Fd dial(const Listener& listener) {
    const SocketAddress address = socket_address_of(listener);
    Fd socket(::socket(AF_INET, SOCK_STREAM, 0));
    const int on = 1;
    REQUIRE(::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
    REQUIRE(::connect(socket.get(), address.get(), address.size()) == 0);
    return socket;
}

void say(const Fd& socket, const Message& message) {
    const std::vector<std::byte> bytes = encode(message, SocketAddress::loopback());
    CHECK(::write(socket.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
}

TEST_CASE("listener: it takes every interface, unless DAPL_SCM_NETDEV names one") {
    in_guest("ip link add spare up type dummy; ip address add 10.78.0.1/24 dev spare");
    for (const std::string interface : {"", "rdma0"}) {
        const Setting narrowing("DAPL_SCM_NETDEV", interface);
        Nodes nodes;
        Listener listener = nodes.far.listen();
        ::inet_aton("10.78.0.1", &reinterpret_cast<sockaddr_in&>(listener.address).sin_addr);
        const Endpoint client = nodes.near.endpoint();
        ok(client.connect(listener));
        if (interface.empty()) {
            listener.next_request();
        } else {
            client.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        }
    }
    in_guest("ip link delete spare");
}

TEST_CASE("listener: it keeps within DAPPLE_TCP_PORTS") {
    const Setting range("DAPPLE_TCP_PORTS", "50000-50001");
    Nodes nodes;
    const Listener first = nodes.far.listen();
    const Listener second = nodes.far.listen();
    in_guest("[ $(ss -Hltn4 'sport >= 50000 and sport <= 50001' | wc -l) = 2 ]");
    DAT_PSP_HANDLE third = DAT_HANDLE_NULL;
    fails(dat_psp_create(nodes.far.ia, 7000, first.evd, DAT_PSP_CONSUMER_FLAG, &third),
          DAT_CONN_QUAL_IN_USE);
    ok(nodes.near.endpoint().connect(second));
    second.next_request();
}

TEST_CASE_FIXTURE(Nodes, "listener: one connection's end does not overtake another's start") {
    const Listener listener = far.listen();
    const Endpoint first = far.endpoint();
    Endpoint second = first;
    ok(dat_ep_create(far.ia, far.pz, first.receives, first.requests, first.connections, nullptr,
                     &second.handle));
    std::array<std::uint8_t, 16> gid{0xfe, 0x80};
    const std::uint64_t guid = htobe64(port_guid());
    std::memcpy(&gid[sizeof guid], &guid, sizeof guid);
    const auto call = [&](const Endpoint& callee) {
        Fd socket = dial(listener);
        say(socket, {Kind::request, {.queue = 1000, .gid = gid, .mtu = kPortMtu}});
        ok(dat_cr_accept(listener.next_request(), callee.handle, 0, nullptr));
        return socket;
    };
    const Fd first_caller = call(first);
    const Fd second_caller = call(second);
    {
        const std::lock_guard lock(interlude_mutex);
        interlude = [&] {
            say(second_caller, {Kind::ready});
            say(first_caller, {Kind::goodbye});
        };
    }
    say(first_caller, {Kind::ready});
    first.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    second.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    first.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE_FIXTURE(Nodes, "listener: a stranger is hung up on, and the program hears nothing") {
    const Listener listener = far.listen();
    const Fd stranger = dial(listener);
    REQUIRE(::write(stranger.get(), "GET ", 4) == 4);
    pollfd hangup{stranger.get(), POLLRDHUP};
    CHECK(::poll(&hangup, 1, kPatience / 1000) == 1);
    expect_no_event(listener.evd);
}

TEST_CASE_FIXTURE(Node, "caller: it says that what answers has another version, or protocol") {
    std::vector<std::byte> too_old = encode({Kind::reply}, SocketAddress::loopback());
    too_old[1] = std::byte{7};  // the version
    const std::string banner = "SSH-2.0-OpenSSH\r\n";
    const std::pair<std::span<const std::byte>, const char*> answers[] = {
        {too_old, "another version of the handshake"},
        {std::as_bytes(std::span(banner)), "speaks another protocol"}};

    for (const auto& [answer, cause] : answers) {
        const Listener impostor = vacant_listener();
        const SocketAddress port = socket_address_of(impostor);
        const Fd door(::socket(AF_INET, SOCK_STREAM, 0));
        REQUIRE(::bind(door.get(), port.get(), port.size()) == 0);
        REQUIRE(::listen(door.get(), 1) == 0);

        const Complaints complaints;
        const Endpoint client = endpoint();
        ok(client.connect(impostor));
        std::vector<Fd> calls;
        REQUIRE(eventually([&, &answer = answer] {
            if (pollfd knock{door.get(), POLLIN}; ::poll(&knock, 1, 0) == 1) {
                const Fd& call = calls.emplace_back(::accept(door.get(), nullptr, nullptr));
                ::send(call.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
            }
            return client.state() == DAT_EP_STATE_DISCONNECTED;
        }));
        client.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        CHECK(complaints.count(cause) == 1);
    }
}

// Last, since it takes the guest's only address away.
TEST_CASE("port: with no IP address, its built-in IA connects over sockets") {
    in_guest(std::string("ip address del ") + kAddress + "/24 dev rdma0");
    for (const char* ia : {"dapple-rxe0-1", "dapple"}) {
        const Setting adapter("DAPPLE_ADAPTER", ia);
        CHECK(address_of(Node()) == "127.0.0.1");
        expect_mtu(connect(), kPortMtu);
    }
    in_guest("ip address add fd00:77::1/64 dev rdma0 nodad");
    CHECK(Node().address.sa_family == AF_INET6);
    expect_mtu(connect(), kPortMtu);
}

}  // namespace
}  // namespace dapple::test
