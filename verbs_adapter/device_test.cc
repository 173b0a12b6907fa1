// What only a real device can show, and the API suite therefore leaves out. It takes the device's
// link down, so it runs in the guest and nowhere else.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <utility>

#include "test/api/fixture.h"
#include "verbs_adapter/device/drivers.h"
#include "verbs_adapter/verbs_adapter.h"

namespace {

// The failures of other drivers, injected in front of the real one.
bool inline_is_short = false;
bool windows_are_missing = false;
bool poses_as_hardware = false;
// Hardware pins its queues, and the software drivers do not.
std::uint32_t most_pinned_receives = UINT32_MAX;
thread_local bool flush_is_lost_here = false;

std::atomic<int> signalled_reads = 0;
std::atomic<decltype(ibv_context_ops::post_send)> real_post_send = nullptr;

int post_and_count(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
    if (wr->opcode == IBV_WR_RDMA_READ && (wr->send_flags & IBV_SEND_SIGNALED) != 0) {
        ++signalled_reads;
    }
    return real_post_send.load()(qp, wr, bad_wr);
}

template <typename Call>
Call* real(const char* name) {
    return reinterpret_cast<Call*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

[[gnu::visibility("default")]] ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    if (inline_is_short && qp_init_attr->cap.max_inline_data > 64) return nullptr;
    return real<decltype(ibv_create_qp)>("ibv_create_qp")(pd, qp_init_attr);
}

[[gnu::visibility("default")]] ibv_srq* ibv_create_srq(ibv_pd* pd,
                                                       ibv_srq_init_attr* srq_init_attr) {
    if (srq_init_attr->attr.max_wr <= most_pinned_receives) {
        return real<decltype(ibv_create_srq)>("ibv_create_srq")(pd, srq_init_attr);
    }
    errno = ENOMEM;
    return nullptr;
}

[[gnu::visibility("default")]] int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    if (attr->qp_state == IBV_QPS_ERR && flush_is_lost_here) return 0;
    return real<decltype(ibv_modify_qp)>("ibv_modify_qp")(qp, attr, attr_mask);
}

[[gnu::visibility("default")]] ibv_pd* ibv_alloc_pd(ibv_context* context) {
    if (windows_are_missing) context->ops.alloc_mw = nullptr;
    return real<decltype(ibv_alloc_pd)>("ibv_alloc_pd")(context);
}

[[gnu::visibility("default")]] int ibv_query_device(ibv_context* context,
                                                    ibv_device_attr* device_attr) {
    const int error = real<decltype(ibv_query_device)>("ibv_query_device")(context, device_attr);
    if (poses_as_hardware) device_attr->vendor_id = 0x02c9;
    real_post_send = std::exchange(context->ops.post_send, post_and_count);
    return error;
}

namespace dapple::test {
namespace {

// As test/guest/init sets them up.
constexpr const char* kGuestMarker = "/run/guest-command";
constexpr const char* kLink = "rdma0";
constexpr const char* kAddress = "10.77.0.1";

void set_link(const char* state) {
    REQUIRE_MESSAGE(::access(kGuestMarker, F_OK) == 0, "this test runs only in the guest");
    const std::string command = std::string("ip link set ") + kLink + ' ' + state;
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
}

// While it lives, the process is a user with the locked memory that older systems give.
class OrdinaryUser {
public:
    OrdinaryUser() {
        constexpr uid_t kNobody = 65534;  // root may lock any amount
        REQUIRE(::getrlimit(RLIMIT_MEMLOCK, &usual_) == 0);
        const rlimit low{64 * kKiB, usual_.rlim_max};
        REQUIRE(::setrlimit(RLIMIT_MEMLOCK, &low) == 0);
        REQUIRE(::seteuid(kNobody) == 0);
    }
    OrdinaryUser(const OrdinaryUser&) = delete;
    ~OrdinaryUser() {
        CHECK(::seteuid(0) == 0);
        CHECK(::setrlimit(RLIMIT_MEMLOCK, &usual_) == 0);
    }

private:
    rlimit usual_{};
};

DAT_RETURN try_open() {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    const DAT_RETURN status = dat_ia_open(device().name, 8, &async, &ia);
    if (status == DAT_SUCCESS) ok(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    return status;
}

TEST_CASE("ports: an OFA line names one by device, interface or address") {
    const auto ports = verbs::usable_ports();
    REQUIRE(ports.size() == 1);
    const std::string name = ports.front().device;
    for (const std::string& line :
         {name + " 1", kLink + std::string(" 0"), kAddress + std::string(" 0")}) {
        INFO(line);
        const auto port = verbs::find_ofa_port(line);
        REQUIRE(port.has_value());
        CHECK(port->device == name);
        CHECK(port->port == 1);
    }
    for (const std::string& line : {name + " 2", std::string("lo 0"), std::string("ib9 0"),
                                    std::string("../infiniband/") + name + " 1", std::string()}) {
        INFO(line);
        CHECK_FALSE(verbs::find_ofa_port(line).has_value());
    }
}

TEST_CASE_FIXTURE(Nodes, "connect: the loopback address means the IA's own") {
    Listener listener = far.listen();
    reinterpret_cast<sockaddr_in&>(listener.address).sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint();
    ok(client.connect(listener));
    ok(dat_cr_accept(listener.next_request(), server.handle, 0, nullptr));
    client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    server.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    expect_traffic(client, server);
}

TEST_CASE("connect: the line blames the network when no host on the link has the address") {
    if (device().iwarp) return;  // its connections are TCP's, and the API suite has that
    set_link("arp on");
    const auto line_at = [](int event, const char* arp_milliseconds, DAT_TIMEOUT timeout) {
        const Setting patience("DAPL_CM_ARP_TIMEOUT_MS", arp_milliseconds);
        const Node node;
        Listener absent = node.vacant_listener();
        ::inet_aton("10.77.0.2", &reinterpret_cast<sockaddr_in&>(absent.address).sin_addr);
        const Endpoint client = node.endpoint();
        return complaints_of([&] {
            ok(client.connect(absent, 0, nullptr, timeout));
            client.expect(event);
        });
    };
    const std::string unreachable = line_at(DAT_CONNECTION_EVENT_UNREACHABLE, "50", kPatience);
    CHECK(unreachable.find("over verbs with rdma_cm: there is no route") != std::string::npos);
    const std::string timed_out = line_at(DAT_CONNECTION_EVENT_TIMED_OUT, "60000", kSecond / 4);
    CHECK(timed_out.find("no answer from that host") != std::string::npos);
    set_link("arp off");
}

// Soft-RoCE's completion queues hold 32,767 entries, and siw's cannot grow.
TEST_CASE_FIXTURE(Nodes, "completions: none is lost when one hardware queue cannot hold them") {
    constexpr int kEndpoints = 5;
    constexpr int kDepth = 8000;
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.max_recv_dtos = kDepth;
    const DAT_EVD_HANDLE merged = far.evd(DAT_EVD_DTO_FLAG, 4);
    const Region source = near.region_with(1, 8);
    const Region sink = far.region(8);

    for (int i = 0; i < kEndpoints; ++i) {
        const Endpoint client = near.endpoint();
        Endpoint server{nullptr, merged, merged, far.evd(DAT_EVD_CONNECTION_FLAG)};
        ok(dat_ep_create(far.ia, far.pz, merged, merged, server.connections, &attributes,
                         &server.handle));
        for (int id = 0; id < kDepth; ++id) ok(server.receive(sink, i * kDepth + id));
        join(client, server);
        ok(client.send(source));
        expect_success(client.requests, 0);
        ok(dat_ep_disconnect(client.handle, DAT_CLOSE_GRACEFUL_FLAG));
        server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    }
    for (int id = 0; id < kEndpoints * kDepth; ++id) {
        (id % kDepth == 0 ? expect_success : expect_flush)(merged, id, Where::current());
    }
    expect_no_event(merged);
}

TEST_CASE_FIXTURE(Nodes, "SRQ: it grows beyond its hardware queue while in use") {
    constexpr int kDepth = 5000;
    const DAT_SRQ_HANDLE srq = far.srq(4);
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint(endpoint_attributes(), srq);
    join(client, server);

    ok(dat_srq_resize(srq, kDepth));
    const Region source = near.region_with(1, 8);
    DAT_LMR_TRIPLET sink = far.region(8).local();
    for (int id = 0; id < kDepth; ++id) ok(dat_srq_post_recv(srq, 1, &sink, cookie(id)));
    constexpr int kBurst = 50;
    for (int first = 0; first < kDepth; first += kBurst) {
        for (int id = first; id < first + kBurst; ++id) ok(client.send(source, id));
        for (int id = first; id < first + kBurst; ++id) {
            expect_success(client.requests, id);
            expect_success(server.receives, id);
        }
    }
}

TEST_CASE_FIXTURE(Pair, "failure: it breaks the connection while nobody polls") {
    ok(server.receive(far.region(8)));
    ok(client.send(near.region(64)));
    server.expect(DAT_CONNECTION_EVENT_BROKEN);
    client.expect_end();
}

TEST_CASE_FIXTURE(Node, "LMR: the locked-memory limit is named when it is the cause") {
    Region region{allocate(kMiB)};
    const Complaints complaints;
    const OrdinaryUser user;
    fails(try_enrol(region, DAT_MEM_TYPE_VIRTUAL, {.for_va = region.data}, kEveryAccess),
          DAT_INSUFFICIENT_RESOURCES);
    CHECK(complaints.count("ulimit -l") != 0);
}

TEST_CASE("SRQ: a small one fits in an ordinary user's locked memory") {
    REQUIRE(::chmod("/dev/infiniband/rdma_cm", 0666) == 0);
    REQUIRE(::chmod("/dev/infiniband/uverbs0", 0666) == 0);
    const OrdinaryUser user;
    Nodes nodes;
    const DAT_SRQ_HANDLE srq = nodes.far.srq(16);
    const Endpoint client = nodes.near.endpoint();
    const Endpoint server = nodes.far.endpoint(endpoint_attributes(), srq);
    most_pinned_receives = 256;
    nodes.join(client, server);
    most_pinned_receives = UINT32_MAX;

    const Region sink = nodes.far.region(8);
    DAT_LMR_TRIPLET segment = sink.local();
    ok(dat_srq_post_recv(srq, 1, &segment, cookie(1)));
    ok(client.send(nodes.near.region_with(1, 8)));
    expect_success(server.receives, 1);
    CHECK(sink.holds(1));
}

TEST_CASE_FIXTURE(Pair, "requests: small ones behind a fence send what a read has brought") {
    const Region original = far.region(8);
    const Region relay = near.region(8);
    const Region fenced = far.region(8);
    const Region behind = far.region(8);
    for (unsigned round = 1; round <= 20; ++round) {
        original.fill(round);
        ok(server.receive(behind));
        ok(client.read(relay, original.remote(), 1));
        ok(client.write(relay, fenced.remote(), 2, DAT_COMPLETION_BARRIER_FENCE_FLAG));
        ok(client.send(relay, 3));
        for (int id = 1; id <= 3; ++id) expect_success(client.requests, id);
        expect_success(server.receives, 0);
        REQUIRE(fenced.holds(round));
        REQUIRE(behind.holds(round));
    }
}

// Were each refusal to wait for room, they would outlast the watchdog.
TEST_CASE_FIXTURE(Pair, "requests: a queue of suppressed sends that has stalled refuses at once") {
    if (device().early_send_breaks) {
        std::puts("SKIP a stalled queue: on this device a send never waits for its receive");
        return;
    }
    const Region source = near.region(8);
    const Region sink = far.region(8);
    const auto send = [&] { return client.send(source, 0, DAT_COMPLETION_SUPPRESS_FLAG); };
    int accepted = 0;
    while (send() == DAT_SUCCESS) ++accepted;
    for (int i = 0; i < 2000; ++i) fails(send(), DAT_INSUFFICIENT_RESOURCES);

    const auto receive_one = [&] {
        ok(server.receive(sink));
        expect_success(server.receives, 0);
    };
    for (int i = 0; i < accepted; ++i) receive_one();
    REQUIRE(eventually([&] { return send() == DAT_SUCCESS; }));
    receive_one();
}

TEST_CASE_FIXTURE(Nodes,
                  "drivers: one that refuses an inline size and sets no errno still connects") {
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint();
    inline_is_short = true;
    join(client, server);
    inline_is_short = false;
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Nodes, "drivers: one that never flushes holds up no other call") {
    if (device().iwarp) {
        std::puts("SKIP a lost flush: on iWARP the kernel flushes as it disconnects");
        return;
    }
    const Endpoint client = near.endpoint();
    const Endpoint server = far.endpoint();
    join(client, server);
    ok(client.receive(near.region(8), 1));
    DAT_RETURN status = DAT_SUCCESS;
    std::thread closer([&] {
        flush_is_lost_here = true;
        status = dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG);
    });
    // This state lasts only as long as the wait for the flush, and reading it takes the control
    // lock.
    DAT_EP_STATE state = DAT_EP_STATE_CONNECTED;
    CHECK(eventually([&] { return (state = client.state()) != DAT_EP_STATE_CONNECTED; }));
    CHECK(state == DAT_EP_STATE_DISCONNECT_PENDING);
    CHECK(dat_ep_free(client.handle) == DAT_SUCCESS);
    closer.join();
    ok(status);
    expect_flush(client.receives, 1);
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

std::string driver_name(const Node& node) {
    DAT_PROVIDER_ATTR provider{};
    ok(dat_ia_query(node.ia, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, &provider));
    return named_attribute(provider, "DAPPLE_DRIVER");
}

TEST_CASE("drivers: each is known by its PCI function, unless it is software over one") {
    CHECK(driver_name(Node()) == (device().iwarp ? "siw" : "rxe"));
    CHECK(verbs::driver_of(0, "mlx5_core").name == std::string("rxe"));
    for (const auto& [bus, name] : {std::pair("mlx4_core", "mlx4"),
                                    {"mlx5_core.sf", "mlx5"},
                                    {"hfi1", "hfi1"},
                                    {"ib_qib", "qib"},
                                    {"cxgb4", "cxgb4"},
                                    {"ice", "irdma"},
                                    {"bnxt_en", "bnxt_re"},
                                    {"other", "unknown"}}) {
        CHECK(verbs::driver_of(1, bus).name == std::string(name));
    }
}

// siw really needs them signalled, so only rxe can pose.
TEST_CASE("drivers: suppressed reads are signalled only where a driver needs that") {
    constexpr int kReads = 8;
    for (const bool poses : {false, !device().iwarp}) {
        poses_as_hardware = poses;
        Pair pair;
        poses_as_hardware = false;
        signalled_reads = 0;
        const Region source = pair.far.region_with(1, 100);
        const Region sink = pair.near.region(kReads * source.size);
        for (int i = 0; i < kReads; ++i) {
            ok(pair.client.read(sink.part(i * source.size, source.size), source.remote(), i,
                                DAT_COMPLETION_SUPPRESS_FLAG));
        }
        ok(dat_ep_disconnect(pair.client.handle, DAT_CLOSE_GRACEFUL_FLAG));
        pair.client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        for (int i = 0; i < kReads; ++i) CHECK(sink.part(i * source.size, source.size).holds(1));
        expect_no_event(pair.client.requests);
        CHECK(signalled_reads == (poses ? 0 : kReads));
    }
}

TEST_CASE("drivers: windows that only the kernel has are not advertised") {
    const auto most_rmrs = [] {
        const Node node;
        DAT_IA_ATTR limits{};
        ok(dat_ia_query(node.ia, nullptr, DAT_IA_FIELD_ALL, &limits, 0, nullptr));
        return limits.max_rmrs;
    };
    CHECK((most_rmrs() == 0) == device().iwarp);
    windows_are_missing = true;
    CHECK(most_rmrs() == 0);
    windows_are_missing = false;
}

// Last, since the guest's Soft-RoCE makes no connection afterwards, under OFA DAPL either.
TEST_CASE("port: every IA hears that it went down, and it cannot be opened until it is back") {
    {
        const Nodes nodes;
        set_link("down");
        expect_async(nodes.near.async, DAT_ASYNC_ERROR_IA_CATASTROPHIC, nodes.near.ia);
        expect_async(nodes.far.async, DAT_ASYNC_ERROR_IA_CATASTROPHIC, nodes.far.ia);
    }
    CHECK(verbs::usable_ports().empty());
    fails(try_open(), DAT_INSUFFICIENT_RESOURCES);

    set_link("up");
    REQUIRE(eventually([] { return !verbs::usable_ports().empty(); }));
    ok(try_open());
}

}  // namespace
}  // namespace dapple::test
