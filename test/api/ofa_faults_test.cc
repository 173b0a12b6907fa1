// Faults of OFA DAPL 2.1.10, each reproduced as a program would meet it.

// One of them is that this header compiles only after <netinet/in.h>.
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#include <cstring>

#include "test/api/peer.h"

namespace dapple::test {
namespace {

TEST_CASE_FIXTURE(Node, "OFA fault: dat_evd_resize crashes with events pending") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_SOFTWARE_FLAG, 8);
    for (int i = 0; i < 8; ++i) ok(post_software(queue, i));
    ok(dat_evd_resize(queue, 64));
    for (int i = 0; i < 8; ++i) expect_software(queue, i);
}

TEST_CASE_FIXTURE(Node, "OFA fault: dat_evd_resize refuses to shrink") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_DTO_FLAG, 1024);
    ok(dat_evd_resize(queue, 16));
    CHECK(query_evd(queue).evd_qlen == 16);
}

TEST_CASE_FIXTURE(Pair, "OFA fault: dat_evd_resize swaps the CQ from under live endpoints") {
    ok(server.receive(far.region(8), 1));
    ok(dat_evd_resize(server.receives, 4096));
    ok(dat_evd_resize(client.requests, 4096));
    ok(client.send(near.region(8), 2));
    expect_success(server.receives, 1);
    expect_success(client.requests, 2);
}

TEST_CASE_FIXTURE(Node, "OFA fault: a software event does not wake a waiter on a DTO EVD") {
    const DAT_EVD_HANDLE queue = evd(DAT_EVD_DTO_FLAG | DAT_EVD_SOFTWARE_FLAG);
    const Waiter waiter(queue);
    ok(post_software(queue, 7));
    ok(waiter.task.result());
    CHECK(software_value(waiter.event) == 7);
}

TEST_CASE_FIXTURE(Pair, "OFA fault: an abrupt IA close leaves a waiter hanging") {
    const DAT_CNO_HANDLE notifier = far.cno();
    ok(dat_evd_modify_cno(server.requests, notifier));
    DAT_EVD_HANDLE source = server.requests;
    const Task cno_waiter([&] { return dat_cno_wait(notifier, 2 * kPatience, &source); });
    cno_waiter.await_sleep();
    const Waiter waiters[] = {Waiter(server.receives), Waiter(server.connections),
                              Waiter(far.async)};
    ok(far.close(DAT_CLOSE_ABRUPT_FLAG));
    for (const Waiter& waiter : waiters) fails(waiter.task.result(), DAT_ABORT);
    fails(cno_waiter.result(), DAT_ABORT);
    CHECK(source == nullptr);
}

TEST_CASE_FIXTURE(Pair, "OFA fault: a freed handle crashes the process") {
    const Region buffer = near.region(8);
    ok(dat_ep_free(client.handle));
    fails(client.send(buffer), DAT_INVALID_HANDLE);
    ok(near.close(DAT_CLOSE_ABRUPT_FLAG));
    fails(dat_lmr_free(buffer.lmr), DAT_INVALID_HANDLE);
}

TEST_CASE("OFA fault: a graceful disconnect flushes sends that were already posted") {
    on_each_data_path([] {
        Pair pair;
        constexpr std::size_t kSlot = 70 * kKiB;
        const Region source = pair.near.region_with(1, kSlot);
        const Region sink = pair.far.region(30 * kSlot);
        const auto size_of = [](int i) { return i % 3 == 0 ? kSlot : 100; };
        for (int i = 0; i < 30; ++i) ok(pair.server.receive(sink.part(i * kSlot, kSlot), i));
        // The last ones leave no completion to wait for.
        for (int i = 0; i < 30; ++i) {
            ok(pair.client.send(source.part(0, size_of(i)), i,
                                i < 25 ? 0 : DAT_COMPLETION_SUPPRESS_FLAG));
        }
        ok(dat_ep_disconnect(pair.client.handle, DAT_CLOSE_GRACEFUL_FLAG));
        pair.client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        pair.server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
        for (int i = 0; i < 25; ++i) expect_success(pair.client.requests, i);
        expect_no_event(pair.client.requests);
        for (int i = 0; i < 30; ++i) {
            expect_success(pair.server.receives, i);
            CHECK(sink.part(i * kSlot, size_of(i)).holds(1));
        }
    });
}

TEST_CASE_FIXTURE(Node, "OFA fault: RMRs are not implemented") {
    DAT_RMR_HANDLE window = DAT_HANDLE_NULL;
    const bool has_none = device().lacks_windows || (device().iwarp && !device().windows);
    fails(dat_rmr_create(pz, &window), has_none ? DAT_MODEL_NOT_SUPPORTED : DAT_SUCCESS);
}

TEST_CASE_FIXTURE(Node, "OFA fault: DAT_MEM_TYPE_LMR and shared regions are not implemented") {
    const Region original = region(64);
    Region again = original;
    ok(try_enrol(again, DAT_MEM_TYPE_LMR, {.for_lmr_handle = original.lmr}, kEveryAccess));
    char name[DAT_LMR_COOKIE_SIZE] = "shared";
    ok(try_enrol(again, DAT_MEM_TYPE_SHARED_VIRTUAL, {.for_shared_memory = {original.data, &name}},
                 kEveryAccess));
}

TEST_CASE_FIXTURE(Nodes, "OFA fault: dat_cr_handoff is not implemented") {
    const Listener first = far.listen();
    const Listener second = far.listen();
    const Endpoint client = near.endpoint();
    ok(client.connect(first));
    ok(dat_cr_handoff(first.next_request(), second.qualifier));
    ok(dat_cr_accept(second.next_request(), far.endpoint().handle, 0, nullptr));
    client.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
}

TEST_CASE_FIXTURE(Node, "OFA fault: SRQ watermarks are not implemented") {
    ok(dat_ep_set_watermark(endpoint().handle, 4, 8));
    if (!device().shared_queues) return;
    const DAT_SRQ_HANDLE queue = srq(4);
    ok(dat_srq_set_lw(queue, 1));
    CHECK(expect_async(async, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, queue) ==
          DAT_SRQ_LOW_WATERMARK_EVENT);
}

TEST_CASE_FIXTURE(Pair, "OFA fault: a completion's operation is not set") {
    const Region local = near.region(8);
    const Region remote = far.region(8);
    ok(server.receive(remote));
    ok(client.write(local, remote.remote()));
    ok(client.read(local, remote.remote()));
    ok(client.send(local));
    for (const DAT_DTOS operation : {DAT_DTO_RDMA_WRITE, DAT_DTO_RDMA_READ, DAT_DTO_SEND}) {
        CHECK(expect_success(client.requests, 0).operation == operation);
    }
    CHECK(expect_success(server.receives, 0).operation == DAT_DTO_RECEIVE);
}

TEST_CASE("OFA fault: ten declared functions are missing from the library") {
    void* const none = DAT_HANDLE_NULL;
    for (const DAT_RETURN status : {
             dat_cno_fd_create(none, nullptr, nullptr),
             dat_cno_trigger(none, nullptr),
             dat_csp_create(none, nullptr, nullptr, none, nullptr),
             dat_csp_query(none, DAT_CSP_FIELD_ALL, nullptr),
             dat_csp_free(none),
             dat_ep_common_connect(none, nullptr, 0, 0, nullptr),
             dat_ep_post_rdma_read_to_rmr(none, nullptr, {}, nullptr, kNoFlags),
             dat_ep_post_send_with_invalidate(none, 0, nullptr, {}, kNoFlags, DAT_FALSE, 0),
             dat_rmr_create_for_ep(none, nullptr),
         }) {
        fails(status, DAT_INVALID_HANDLE);
    }
    fails(dat_registry_providers_related(nullptr, nullptr, nullptr), DAT_INVALID_PARAMETER);
}

TEST_CASE("OFA fault: UD fails on RoCE") {
    // So the tests of datagrams run there, and do not settle for a refusal.
    CHECK(device().datagrams == !device().iwarp);
}

TEST_CASE("OFA fault: dat_ib_extensions.h does not stand alone") {
    const char* message = "";
    ok(dat_strerror_extension(DAT_IB_ERR, &message));
    CHECK(std::strcmp(message, "DAT_IB_ERR") == 0);
    ok(dat_strerror_ext_status(DAT_IB_OP_ERR, &message));
    CHECK(std::strcmp(message, "DAT_IB_OP_ERR") == 0);
}

TEST_CASE("OFA fault: a dead dat.conf entry hangs, is an internal error, and makes noise") {
    Peer peer("prober");
    CHECK(peer.hear<int>() == 1);
    CHECK(peer.succeeded());
}

TEST_CASE_FIXTURE(Nodes, "OFA fault: a burst of connects overflows the request EVD") {
    const Listener listener = far.listen(DAT_PSP_CONSUMER_FLAG, 2);
    const DAT_EVD_HANDLE clients = near.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    const DAT_EVD_HANDLE servers = far.evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    const int count = rounds(120);
    for (int i = 0; i < count; ++i) ok(near.endpoint_on(clients).connect(listener));
    pause_for(5 * kMoment);
    for (int i = 0; i < count; ++i) {
        ok(dat_cr_accept(listener.next_request(), far.endpoint_on(servers).handle, 0, nullptr));
    }
    for (int i = 0; i < count; ++i) expect_event(clients, DAT_CONNECTION_EVENT_ESTABLISHED);
    expect_no_event(far.async);
}

TEST_CASE_FIXTURE(Node, "OFA fault: a forked child hangs at exit") {
    const Region sink = region(100);
    Peer peer("forker");
    const Endpoint ep = peer.accept(*this);
    ok(ep.receive(sink));
    peer.tell(true);
    expect_success(ep.receives, 0);
    CHECK(sink.holds(5));
    peer.tell(true);
    CHECK(peer.succeeded());
}

}  // namespace
}  // namespace dapple::test
