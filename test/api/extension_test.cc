// The operations of dat_ib_extensions.h.

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

constexpr std::size_t kDatagramHeader = 40;

struct Outcome {
    Completion completion;
    DAT_IB_EXTENSION_EVENT_DATA extension;
};

Outcome expect_extended(DAT_EVD_HANDLE evd, std::uint64_t id, DAT_IB_EXT_TYPE type,
                        DAT_IB_DTOS operation, std::size_t length, Where where = Where::current()) {
    const DAT_EVENT event = expect_event(evd, DAT_IB_DTO_EVENT, where);
    const Outcome outcome{event.event_data.dto_completion_event_data, extension_of(event)};
    INFO("called from line ", where.line());
    REQUIRE(outcome.completion.status == DAT_DTO_SUCCESS);
    CHECK(outcome.completion.user_cookie.as_64 == id);
    CHECK(int{outcome.completion.operation} == operation);
    CHECK(outcome.completion.transfered_length == length);
    CHECK(outcome.extension.type == type);
    CHECK(outcome.extension.status == DAT_OP_SUCCESS);
    return outcome;
}

struct Atomics : Pair {
    DAT_RETURN add(std::uint64_t addend) const {
        return client.fetch_add(result, word.remote(), addend, 1);
    }
    DAT_RETURN swap(std::uint64_t expected, std::uint64_t desired) const {
        DAT_LMR_TRIPLET local = result.local();
        DAT_RMR_TRIPLET remote = word.remote();
        return dat_ib_post_cmp_and_swap(client.handle, expected, desired, &local, cookie(2),
                                        &remote, kNoFlags);
    }

    // On a device with no atomics, checks that it says so.
    bool unsupported() const {
        if (device().atomics) return false;
        fails(add(1), DAT_MODEL_NOT_SUPPORTED);
        fails(swap(0, 1), DAT_MODEL_NOT_SUPPORTED);
        return true;
    }

    Region result = near.region(8);
    Region word = far.region(16).part(0, 8);
};

TEST_CASE_FIXTURE(Atomics, "atomics: fetch-and-add gives the old value, in host order") {
    if (unsupported()) return;
    word.set_word(0x01020304FFFFFFFF);
    ok(add(0x100000001));
    expect_extended(client.requests, 1, DAT_IB_FETCH_AND_ADD, DAT_IB_DTO_FETCH_ADD, 8);
    CHECK(result.word() == 0x01020304FFFFFFFF);
    CHECK(word.word() == 0x0102030600000000);
}

TEST_CASE_FIXTURE(Atomics, "atomics: compare-and-swap stores only on a match") {
    if (unsupported()) return;
    constexpr std::uint64_t kOld = 0x1122334455667788;
    word.set_word(kOld);
    for (const std::uint64_t expected : {kOld & 0xFFFFFFFF, kOld}) {
        result.clear();
        ok(swap(expected, ~kOld));
        expect_extended(client.requests, 2, DAT_IB_CMP_AND_SWAP, DAT_IB_DTO_CMP_SWAP, 8);
        CHECK(result.word() == kOld);
        CHECK(word.word() == (expected == kOld ? ~kOld : kOld));
    }
}

TEST_CASE_FIXTURE(Atomics, "atomics: adds from two connections never see the same value") {
    if (unsupported()) return;
    const Endpoint clients[] = {client, near.endpoint()};
    join(clients[1], far.endpoint());
    const std::size_t total = 40 * rounds(30);
    const Region results = near.region(8 * total);
    for (std::size_t start = 0; start < total; start += 40) {
        for (std::size_t i = start; i < start + 40; ++i) {
            ok(clients[i % 2].fetch_add(results.part(8 * i, 8), word.remote(), 1, i));
        }
        for (std::size_t i = start; i < start + 40; ++i) expect_success(clients[i % 2].requests, i);
    }
    CHECK(word.word() == total);
    std::vector<int> seen(total);
    for (std::size_t i = 0; i < total; ++i) REQUIRE(++seen.at(results.part(8 * i, 8).word()) == 1);
}

TEST_CASE_FIXTURE(Atomics, "atomics: the result and the word's alignment are checked") {
    if (unsupported()) return;
    fails(client.fetch_add(near.region(8, DAT_MEM_PRIV_LOCAL_READ_FLAG), word.remote(), 1),
          DAT_PRIVILEGES_VIOLATION);
    fails(client.fetch_add(result.part(0, 4), word.remote(), 1), DAT_LENGTH_ERROR);
    fails(near.endpoint().fetch_add(result, word.remote(), 1), DAT_INVALID_STATE);
    fails(client.fetch_add(result, word.part(4, 8).remote(), 1), DAT_INVALID_PARAMETER);
    expect_traffic(client, server);
    CHECK(word.part(0, 16).is_clear());
}

TEST_CASE_FIXTURE(Atomics, "atomics: a flush is still an event of the extension") {
    if (unsupported()) return;
    ok(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG));
    client.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    ok(add(1));
    const DAT_EVENT event = expect_event(client.requests, DAT_IB_DTO_EVENT);
    CHECK(event.event_data.dto_completion_event_data.status == DAT_DTO_ERR_FLUSHED);
    CHECK(extension_of(event).status != DAT_OP_SUCCESS);
}

DAT_RETURN write_immediate(const Endpoint& ep, const Region& source, DAT_RMR_TRIPLET sink,
                           std::uint32_t data) {
    DAT_LMR_TRIPLET segment = source.local();
    return dat_ib_post_rdma_write_immed(ep.handle, source.size == 0 ? 0 : 1, &segment, cookie(1),
                                        &sink, data, kNoFlags);
}

TEST_CASE("immediate data: a write completes a receive, and leaves its buffer alone") {
    on_each_data_path([] {
        Pair pair;
        const Region source = pair.near.region_with(1, 300 * kKiB);
        const Region sink = pair.far.region(source.size);
        const Region unused = pair.far.region(16);
        if (!device().immediate_data) {
            return fails(write_immediate(pair.client, source, sink.remote(), 1),
                         DAT_MODEL_NOT_SUPPORTED);
        }
        for (const std::size_t size : {std::size_t{0}, std::size_t{33}, 9 * kKiB, source.size}) {
            INFO(size, " bytes");
            // The receive may come second.
            ok(write_immediate(pair.client, source.part(0, size), sink.remote(),
                               0x81020304 + size));
            expect_no_event(pair.server.receives);
            ok(pair.server.receive(unused, 2));
            const Outcome received = expect_extended(
                pair.server.receives, 2, DAT_IB_RDMA_WRITE_IMMED_DATA, DAT_IB_DTO_RECV_IMMED, size);
            CHECK(received.extension.val.immed.data == 0x81020304 + size);
            CHECK(sink.part(0, size).holds(1));
            CHECK(sink.from(size).is_clear());
            expect_extended(pair.client.requests, 1, DAT_IB_RDMA_WRITE_IMMED,
                            DAT_IB_DTO_RDMA_WRITE_IMMED, size);
        }
        CHECK(unused.is_clear());

        sink.clear();
        ok(pair.server.receive(unused, 3));
        ok(dat_lmr_free(sink.lmr));
        ok(write_immediate(pair.client, source.part(0, 8), sink.remote(), 1));
        CHECK(expect_completion(pair.server.receives, 3).status != DAT_DTO_SUCCESS);
        pair.client.expect_broken();
        CHECK(sink.is_clear());
    });
}

struct Datagrams : Nodes {
    static DAT_EP_ATTR attributes() {
        DAT_EP_ATTR result = endpoint_attributes();
        result.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
        result.max_message_size = 256;
        result.max_rdma_size = 0;
        result.max_rdma_read_in = result.max_rdma_read_out = 0;
        return result;
    }

    // Makes the endpoints. On a device with no datagrams, checks that it says so.
    bool unsupported() {
        if (device().datagrams) {
            client = near.endpoint(attributes());
            server = far.endpoint(attributes());
            return false;
        }
        const Endpoint model = near.endpoint();
        const DAT_EP_ATTR wanted = attributes();
        fails(dat_ep_create(near.ia, near.pz, model.receives, model.requests, model.connections,
                            &wanted, &client.handle),
              DAT_MODEL_NOT_SUPPORTED);
        return true;
    }

    DAT_CR_HANDLE request_from(const Endpoint& from) {
        char word[] = "who is there";
        ok(from.connect(listener, sizeof word, word));
        const DAT_EVENT event = expect_event(listener.evd, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
        CHECK(extension_of(event).type == DAT_IB_UD_CONNECT_REQUEST);
        const DAT_CR_HANDLE cr = event.event_data.cr_arrival_event_data.cr_handle;
        CHECK(std::memcmp(query_cr(cr).private_data, word, sizeof word) == 0);
        return cr;
    }

    static DAT_IB_ADDR_HANDLE expect_address(const Endpoint& ep, DAT_IB_EXT_TYPE type,
                                             const char* word) {
        const DAT_EVENT event =
            expect_event(ep.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
        const DAT_CONNECTION_EVENT_DATA& data = event.event_data.connect_event_data;
        CHECK(data.ep_handle == ep.handle);
        REQUIRE(data.private_data != nullptr);
        CHECK(std::strcmp(static_cast<const char*>(data.private_data), word) == 0);
        const DAT_IB_EXTENSION_EVENT_DATA extension = extension_of(event);
        CHECK(extension.type == type);
        CHECK(extension.status == DAT_OP_SUCCESS);
        ok(dat_ib_ud_cm_free(ep.handle, extension.context));
        return extension.remote_ah;
    }

    void exchange_addresses(const Endpoint& from, const Endpoint& to) {
        char word[] = "here";
        ok(dat_cr_accept(request_from(from), to.handle, sizeof word, word));
        to_server = expect_address(from, DAT_IB_UD_REMOTE_AH, word);
        to_client = expect_address(to, DAT_IB_UD_PASSIVE_REMOTE_AH, "who is there");
    }

    static DAT_RETURN send(const Endpoint& ep, const Region& source, DAT_IB_ADDR_HANDLE* to) {
        DAT_LMR_TRIPLET segment = source.local();
        return dat_ib_post_send_ud(ep.handle, 1, &segment, to, cookie(1), kNoFlags);
    }

    static void expect_delivery(Node& from, const Endpoint& sender, DAT_IB_ADDR_HANDLE way,
                                Node& to, const Endpoint& receiver, std::size_t size = 100) {
        const Region sink = to.region(kDatagramHeader + size + 8);
        ok(receiver.receive(sink, 2));
        ok(send(sender, from.region_with(size, size), &way));
        expect_extended(sender.requests, 1, DAT_IB_UD_SEND, DAT_IB_DTO_SEND_UD, size);
        expect_extended(receiver.receives, 2, DAT_IB_UD_RECV, DAT_IB_DTO_RECV_UD,
                        kDatagramHeader + size);
        CHECK(sink.part(kDatagramHeader, size).holds(size));
        CHECK(sink.from(kDatagramHeader + size).is_clear());
    }

    Listener listener = far.listen();
    Endpoint client{};
    Endpoint server{};
    DAT_IB_ADDR_HANDLE to_server{};
    DAT_IB_ADDR_HANDLE to_client{};
};

TEST_CASE_FIXTURE(Datagrams, "datagrams: they cross both ways, behind 40 bytes of header") {
    if (unsupported()) return;
    exchange_addresses(client, server);
    for (const std::size_t size : {1, 100, 256}) {
        expect_delivery(near, client, to_server, far, server, size);
        expect_delivery(far, server, to_client, near, client, size);
    }
}

TEST_CASE_FIXTURE(Datagrams, "datagrams: receives stay posted when their endpoint is modified") {
    if (unsupported()) return;
    const Region sinks[] = {far.region(kDatagramHeader + 8), far.region(kDatagramHeader + 8)};
    for (int i = 0; i < 2; ++i) ok(server.receive(sinks[i], i));
    DAT_EP_PARAM param = server.query();
    param.ep_attr.max_recv_dtos *= 2;
    ok(dat_ep_modify(server.handle, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));

    exchange_addresses(client, server);
    for (int i = 0; i < 2; ++i) {
        ok(send(client, near.region_with(i + 1, 8), &to_server));
        expect_extended(server.receives, i, DAT_IB_UD_RECV, DAT_IB_DTO_RECV_UD, sinks[i].size);
        CHECK(sinks[i].from(kDatagramHeader).holds(i + 1));
    }
}

TEST_CASE_FIXTURE(Datagrams, "datagrams: one endpoint reaches several, and several reach one") {
    if (unsupported()) return;
    const Endpoint other_client = near.endpoint(attributes());
    const Endpoint other_server = far.endpoint(attributes());
    exchange_addresses(client, server);
    const DAT_IB_ADDR_HANDLE to_first = to_server;
    exchange_addresses(client, other_server);
    expect_delivery(near, client, to_server, far, other_server);
    expect_delivery(near, client, to_first, far, server);
    exchange_addresses(other_client, server);
    expect_delivery(near, other_client, to_server, far, server);
}

TEST_CASE_FIXTURE(Datagrams, "datagrams: one that finds no receive or no endpoint does no harm") {
    if (unsupported()) return;
    const Endpoint doomed = far.endpoint(attributes());
    exchange_addresses(client, doomed);
    const Region source = near.region(8);
    for (const bool freed : {false, true}) {
        if (freed) ok(dat_ep_free(doomed.handle));
        ok(send(client, source, &to_server));
        expect_success(client.requests, 1);
    }
    exchange_addresses(client, server);
    expect_delivery(near, client, to_server, far, server);
}

TEST_CASE_FIXTURE(Datagrams, "datagrams: one arrives though its address or its sender is freed") {
    if (unsupported()) return;
    for (const bool frees_sender : {false, true}) {
        exchange_addresses(client, server);
        const Region sink = far.region(kDatagramHeader + 8);
        ok(server.receive(sink, 2));
        DAT_LMR_TRIPLET segment = near.region_with(5, 8).local();

        // Where it is allowed, this keeps an emulated device's kernel thread from running first.
        const sched_param urgent{1}, usual{0};
        if (device().emulated) sched_setscheduler(0, SCHED_FIFO, &urgent);
        const DAT_RETURN posted = dat_ib_post_send_ud(client.handle, 1, &segment, &to_server,
                                                      cookie(1), DAT_COMPLETION_SUPPRESS_FLAG);
        const DAT_RETURN freed = frees_sender ? dat_ep_free(client.handle)
                                              : dat_ib_ud_ah_free(client.handle, &to_server);
        if (device().emulated) sched_setscheduler(0, SCHED_OTHER, &usual);
        ok(posted);
        ok(freed);
        expect_extended(server.receives, 2, DAT_IB_UD_RECV, DAT_IB_DTO_RECV_UD, sink.size);
        CHECK(sink.from(kDatagramHeader).holds(5));
    }
}

TEST_CASE_FIXTURE(Datagrams, "datagrams: a refusal is an event, and the endpoint goes on") {
    if (unsupported()) return;
    ok(dat_cr_reject(request_from(client), 0, nullptr));
    DAT_EVENT event = expect_event(client.connections, DAT_IB_UD_CONNECTION_REJECT_EVENT);
    CHECK(extension_of(event).type == DAT_IB_UD_CONNECT_REJECT);
    ok(client.connect(far.vacant_listener(), 0, nullptr, kSecond));
    event = expect_event(client.connections, DAT_IB_UD_CONNECTION_ERROR_EVENT);
    CHECK(extension_of(event).type == DAT_IB_UD_CONNECT_ERROR);

    exchange_addresses(client, server);
    expect_delivery(near, client, to_server, far, server);
}

TEST_CASE_FIXTURE(Datagrams, "datagrams: length, address and kind of endpoint are checked") {
    if (unsupported()) return;
    exchange_addresses(client, server);
    const Region source = near.region(64 * kKiB);
    const Region small = source.part(0, 8);
    fails(send(client, source, &to_server), DAT_LENGTH_ERROR);
    fails(send(client, small, nullptr), DAT_INVALID_PARAMETER);
    CHECK(client.write(small, small.remote()) != DAT_SUCCESS);
    const Endpoint reliable = near.endpoint();
    join(reliable, far.endpoint());
    CHECK(send(reliable, small, &to_server) != DAT_SUCCESS);

    DAT_IB_ADDR_HANDLE stale = to_server;
    ok(dat_ib_ud_ah_free(client.handle, &to_server));
    fails(send(client, small, &stale), DAT_INVALID_PARAMETER);
    fails(dat_ib_ud_ah_free(client.handle, &stale), DAT_INVALID_PARAMETER);
    expect_no_event(client.requests);
    expect_delivery(far, server, to_client, near, client);
}

std::vector<DAT_UINT64> counters(DAT_HANDLE handle, int all, bool reset = false) {
    std::vector<DAT_UINT64> values(all, ~DAT_UINT64{0});
    ok(dat_ib_query_counters(handle, all, values.data(), reset));
    return values;
}

TEST_CASE_FIXTURE(Pair, "counters: an endpoint counts its operations and their bytes") {
    const Region local = near.region(100);
    const Region remote = far.region(100);
    for (int i = 0; i < 2; ++i) {
        ok(server.receive(remote));
        ok(client.send(local.part(0, 10)));
        expect_success(server.receives, 0);
    }
    ok(client.write(local.part(0, 30), remote.remote()));
    ok(client.read(local.part(0, 40), remote.part(0, 40).remote()));

    const auto sent = counters(client.handle, DCNT_EP_ALL_COUNTERS, true);
    CHECK(sent[DCNT_EP_CONNECT] == 1);
    CHECK(sent[DCNT_EP_POST_SEND] == 2);
    CHECK(sent[DCNT_EP_POST_SEND_DATA] == 20);
    CHECK(sent[DCNT_EP_POST_WRITE] == 1);
    CHECK(sent[DCNT_EP_POST_WRITE_DATA] == 30);
    CHECK(sent[DCNT_EP_POST_READ] == 1);
    CHECK(sent[DCNT_EP_POST_READ_DATA] == 40);
    for (const DAT_UINT64 value : counters(client.handle, DCNT_EP_ALL_COUNTERS)) CHECK(value == 0);

    const auto received = counters(server.handle, DCNT_EP_ALL_COUNTERS);
    CHECK(received[DCNT_EP_POST_RECV] == 2);
    CHECK(received[DCNT_EP_POST_RECV_DATA] == 200);
    CHECK(received[DCNT_EP_RECV] == 2);
    CHECK(received[DCNT_EP_RECV_DATA] == 20);

    // A single counter goes to its own place in the array, as in OFA DAPL.
    DAT_UINT64 one[DCNT_EP_ALL_COUNTERS] = {};
    ok(dat_ib_query_counters(server.handle, DCNT_EP_RECV, one, 1));
    CHECK(one[DCNT_EP_RECV] == 2);
    CHECK(one[DCNT_EP_RECV_DATA] == 0);
    CHECK(counters(server.handle, DCNT_EP_ALL_COUNTERS)[DCNT_EP_RECV] == 0);
    CHECK(counters(server.handle, DCNT_EP_ALL_COUNTERS)[DCNT_EP_RECV_DATA] == 20);
}

TEST_CASE_FIXTURE(Pair, "counters: an IA counts its objects, and an EVD its calls") {
    ok(dat_ib_start_counter(far.ia, DCNT_IA_CM));
    ok(dat_pz_free(far.zone()));
    const DAT_EVD_HANDLE queue = far.evd(DAT_EVD_SOFTWARE_FLAG);
    ok(dat_ib_stop_counter(far.ia, DCNT_IA_CM));
    const auto of_ia = counters(far.ia, DCNT_IA_ALL_COUNTERS);
    CHECK(of_ia[DCNT_IA_PZ_CREATE] == 2);
    CHECK(of_ia[DCNT_IA_PZ_FREE] == 1);
    CHECK(of_ia[DCNT_IA_EP_CREATE] == 1);
    CHECK(of_ia[DCNT_IA_SP_CR] == 1);
    CHECK(of_ia[DCNT_IA_SP_CR_ACCEPTED] == 1);

    DAT_EVENT event{};
    for (int i = 0; i < 2; ++i) ok(post_software(queue, i));
    expect_software(queue, 0);
    ok(dat_evd_dequeue(queue, &event));
    for (int i = 0; i < 2; ++i) CHECK(dat_evd_dequeue(queue, &event) == DAT_QUEUE_EMPTY);
    const auto of_evd = counters(queue, DCNT_EVD_ALL_COUNTERS);
    CHECK(of_evd[DCNT_EVD_WAIT] == 1);
    CHECK(of_evd[DCNT_EVD_DEQUEUE] == 3);
    CHECK(of_evd[DCNT_EVD_DEQUEUE_FOUND] == 1);
    CHECK(of_evd[DCNT_EVD_DEQUEUE_NOT_FOUND] == 2);

    // Each is reset by itself.
    DAT_UINT64 old[DCNT_EVD_ALL_COUNTERS] = {};
    ok(dat_ib_query_counters(queue, DCNT_EVD_DEQUEUE_FOUND, old, 1));
    ok(dat_ib_query_counters(queue, DCNT_EVD_DEQUEUE, old, 1));
    CHECK(old[DCNT_EVD_DEQUEUE] == 3);
    CHECK(dat_evd_dequeue(queue, &event) == DAT_QUEUE_EMPTY);
    const auto later = counters(queue, DCNT_EVD_ALL_COUNTERS);
    CHECK(later[DCNT_EVD_DEQUEUE] == 1);
    CHECK(later[DCNT_EVD_DEQUEUE_FOUND] == 0);
    CHECK(later[DCNT_EVD_DEQUEUE_NOT_FOUND] == 3);
}

TEST_CASE_FIXTURE(Node, "counters: they are printed by name") {
    const int capture = nameless_file();
    const int real_stdout = dup(STDOUT_FILENO);
    std::fflush(stdout);
    dup2(capture, STDOUT_FILENO);
    const DAT_RETURN status = dat_ib_print_counters(ia, DCNT_IA_PZ_CREATE, 1);
    std::fflush(stdout);
    dup2(real_stdout, STDOUT_FILENO);
    ::close(real_stdout);
    char text[256] = "";
    CHECK(pread(capture, text, sizeof text - 1, 0) > 0);
    ::close(capture);
    ok(status);
    CHECK(std::strstr(text, "PZ_CREATE") != nullptr);
    CHECK(counters(ia, DCNT_IA_ALL_COUNTERS)[DCNT_IA_PZ_CREATE] == 0);
}

TEST_CASE("open query: it gives an IA's attributes and a handle to close") {
    DAT_HANDLE handle = DAT_HANDLE_NULL;
    DAT_IA_ATTR attributes{};
    DAT_PROVIDER_ATTR provider{};
    const auto open = [&](const char* name) {
        return dat_ib_open_query(name, &handle, DAT_IA_FIELD_ALL, &attributes,
                                 DAT_PROVIDER_FIELD_ALL, &provider);
    };
    ok(open(device().name));
    CHECK(std::strcmp(attributes.adapter_name, device().limits.adapter_name) == 0);
    CHECK(attributes.max_dto_per_ep == device().limits.max_dto_per_ep);
    CHECK(attributes.ia_address_ptr->sa_family == device().family());
    CHECK(std::strcmp(named_attribute(provider, DAT_IB_ATTR_COUNTERS), "TRUE") == 0);
    ok(dat_ib_close_query(handle));
    fails(dat_ib_close_query(handle), DAT_INVALID_HANDLE);
    fails(open("no-such-ia"), DAT_PROVIDER_NOT_FOUND);
    fails(open(nullptr), DAT_INVALID_PARAMETER);
}

TEST_CASE_FIXTURE(Node, "collectives: they are not implemented") {
    for (int op = DAT_IB_COLLECTIVE_CREATE_MEMBER_OP; op <= DAT_IB_COLLECTIVE_BARRIER_OP; ++op) {
        fails(dat_extension_op(ia, op), DAT_NOT_IMPLEMENTED);
    }
    fails(dat_extension_op(ia, 999), DAT_NOT_IMPLEMENTED);
}

}  // namespace
}  // namespace dapple::test
