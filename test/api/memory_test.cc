// Regions, windows, keys, and what a peer may do with them.

#include <sys/mman.h>
#include <unistd.h>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

constexpr int kLocalAccess = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
constexpr int kRemoteAccess = DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG;

struct Pages : Bytes {
    explicit Pages(std::size_t count, int sharing = MAP_PRIVATE)
        : Bytes{nullptr, count * getpagesize()} {
        void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
        REQUIRE(start != MAP_FAILED);
        data = static_cast<std::uint8_t*>(start);
    }
    Pages(const Pages&) = delete;
    ~Pages() { munmap(data, size); }
};

DAT_LMR_PARAM query_lmr(DAT_LMR_HANDLE lmr) {
    DAT_LMR_PARAM param{};
    ok(dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, &param));
    return param;
}

DAT_RMR_PARAM query_rmr(DAT_RMR_HANDLE rmr) {
    DAT_RMR_PARAM param{};
    ok(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
    return param;
}

// The client writes to `target`, finds the data in `memory`, and reads it back.
void expect_access(Pair& pair, DAT_RMR_TRIPLET target, const Bytes& memory) {
    memory.clear();
    const Region echo = pair.near.region(memory.size);
    ok(pair.client.write(pair.near.region_with(8, memory.size), target, 1));
    ok(pair.client.read(echo, target, 2));
    expect_success(pair.client.requests, 1);
    expect_success(pair.client.requests, 2);
    CHECK(memory.holds(8));
    CHECK(echo.holds(8));
}

// A write to `target` on a new connection is refused and leaves `memory` alone.
void expect_no_access(Nodes& nodes, DAT_RMR_TRIPLET target, const Bytes& memory,
                      Where where = Where::current()) {
    const Endpoint client = nodes.near.endpoint();
    nodes.join(client, nodes.far.endpoint());
    memory.clear();
    ok(client.write(nodes.near.region_with(9, target.segment_length), target));
    client.expect_refusal(0, where);
    CHECK(memory.is_clear());
}

// On a device with no windows, checks that it says so.
bool lacks_windows(const Node& node) {
    DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
    if (!device().windows) fails(dat_rmr_create(node.pz, &rmr), DAT_MODEL_NOT_SUPPORTED);
    return !device().windows;
}

bool lacks_windows_for_ep(const Node& node) {
    DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
    if (device().windows_for_ep) return false;
    fails(dat_rmr_create_for_ep(node.pz, &rmr), DAT_MODEL_NOT_SUPPORTED);
    return true;
}

TEST_CASE_FIXTURE(Node, "LMR: a query returns the very keys and range that create did") {
    const Bytes memory = allocate(5000);
    DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
    DAT_LMR_CONTEXT local_key = 0;
    DAT_RMR_CONTEXT remote_key = 0;
    DAT_VLEN size = 0;
    DAT_VADDR start = 0;
    ok(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory.data + 3}, 4990, pz,
                      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &local_key, &remote_key, &size,
                      &start));
    const auto asked = reinterpret_cast<DAT_VADDR>(memory.data + 3);
    CHECK(start <= asked);
    CHECK(start + size >= asked + 4990);

    const DAT_LMR_PARAM param = query_lmr(lmr);
    CHECK(param.ia_handle == ia);
    CHECK(param.pz_handle == pz);
    CHECK(param.mem_type == DAT_MEM_TYPE_VIRTUAL);
    CHECK(param.region_desc.for_va == static_cast<void*>(memory.data + 3));
    CHECK(param.length == 4990);
    CHECK(param.mem_priv == DAT_MEM_PRIV_ALL_FLAG);
    CHECK(param.va_type == DAT_VA_TYPE_VA);
    CHECK(param.lmr_context == local_key);
    CHECK(param.rmr_context == remote_key);
    CHECK(param.registered_size == size);
    CHECK(param.registered_address == start);

    const Region again = enrol(memory);
    CHECK(again.local_key != local_key);
    CHECK(again.remote_key != remote_key);
}

TEST_CASE_FIXTURE(Node, "LMR: the remote key's output is optional, and offsets are not offered") {
    const DAT_REGION_DESCRIPTION what{.for_va = allocate(64).data};
    DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
    DAT_LMR_CONTEXT key = 0;
    DAT_VLEN size = 0;
    DAT_VADDR start = 0;
    const auto create = [&](DAT_VA_TYPE type) {
        return dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, what, 64, pz, DAT_MEM_PRIV_ALL_FLAG, type,
                              &lmr, &key, nullptr, &size, &start);
    };
    ok(create(DAT_VA_TYPE_VA));
    CHECK(device().limits.zb_supported == DAT_FALSE);
    fails(create(DAT_VA_TYPE_ZB), DAT_MODEL_NOT_SUPPORTED);
}

TEST_CASE("LMR: stack, mapped and shared memory all work") {
    std::uint8_t on_stack[333];
    const Pages mapped(3);
    const Pages shared(2, MAP_SHARED);
    Pair pair;
    for (const Bytes& memory : {Bytes{on_stack + 1, 331}, Bytes{mapped}}) {
        expect_access(pair, pair.far.enrol(memory).remote(), memory);
    }

    char name[DAT_LMR_COOKIE_SIZE] = "a name for the memory";
    Region region{Bytes{shared}};
    ok(pair.far.try_enrol(region, DAT_MEM_TYPE_SHARED_VIRTUAL,
                          {.for_shared_memory = {shared.data, &name}}, kEveryAccess));
    CHECK(query_lmr(region.lmr).mem_type == DAT_MEM_TYPE_SHARED_VIRTUAL);
    expect_access(pair, region.remote(), shared);
}

TEST_CASE("LMR: memory that is missing or lacks the access is refused") {
    const Pages pages(3);
    const std::size_t page = pages.size / 3;
    const Node node;
    const auto enrol = [&](std::uint8_t* start, std::size_t size, int access) {
        Region region{{start, size}};
        return node.try_enrol(region, DAT_MEM_TYPE_VIRTUAL, {.for_va = start}, access);
    };
    fails(enrol(nullptr, 0, kEveryAccess), DAT_LENGTH_ERROR);
    fails(enrol(nullptr, page, kEveryAccess), DAT_INVALID_PARAMETER);
    CHECK(enrol(pages.data, ~std::size_t{0}, kEveryAccess) != DAT_SUCCESS);

    REQUIRE(mprotect(pages.data + page, page, PROT_READ) == 0);
    fails(enrol(pages.data, pages.size, DAT_MEM_PRIV_LOCAL_WRITE_FLAG), DAT_INVALID_PARAMETER);
    fails(enrol(pages.data, page + 1, DAT_MEM_PRIV_REMOTE_WRITE_FLAG), DAT_INVALID_PARAMETER);
    REQUIRE(mprotect(pages.data + page, page, PROT_NONE) == 0);
    fails(enrol(pages.data, pages.size, DAT_MEM_PRIV_READ_FLAG), DAT_INVALID_PARAMETER);
    REQUIRE(munmap(pages.data + page, page) == 0);
    fails(enrol(pages.data, pages.size, DAT_MEM_PRIV_READ_FLAG), DAT_INVALID_PARAMETER);
    // Fills the hole, so that nothing else is there when the whole range is unmapped.
    void* hole = pages.data + page;
    REQUIRE(mmap(hole, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == hole);
    ok(dat_pz_free(node.pz));
}

TEST_CASE("LMR: read-only memory can be sent and read") {
    const Pages pages(20);
    pages.fill(1);
    REQUIRE(mprotect(pages.data, pages.size, PROT_READ) == 0);
    Pair pair;
    const Region source = pair.near.enrol(pages, DAT_MEM_PRIV_READ_FLAG);
    const Region received = pair.far.region(pages.size);
    const Region read = pair.far.region(pages.size);
    ok(pair.server.receive(received));
    ok(pair.client.send(source));
    expect_success(pair.server.receives, 0);
    ok(pair.server.read(read, source.remote()));
    expect_success(pair.server.requests, 0);
    CHECK(received.holds(1));
    CHECK(read.holds(1));
}

TEST_CASE_FIXTURE(Pair, "LMR: one made from another has its own zone, access and lifetime") {
    const DAT_PZ_HANDLE other_zone = far.zone();
    const Region original = far.region(500, DAT_MEM_PRIV_LOCAL_READ_FLAG, other_zone);
    Region derived{{original.data, 0}};  // The length is the original's, whatever is passed.
    ok(far.try_enrol(derived, DAT_MEM_TYPE_LMR, {.for_lmr_handle = original.lmr}, kEveryAccess));
    derived.size = original.size;
    const DAT_LMR_PARAM param = query_lmr(derived.lmr);
    CHECK(param.mem_type == DAT_MEM_TYPE_LMR);
    CHECK(param.pz_handle == far.pz);
    CHECK(param.registered_size >= original.size);

    expect_no_access(*this, original.remote(), original);
    ok(dat_lmr_free(original.lmr));
    ok(dat_pz_free(other_zone));
    expect_access(*this, derived.remote(), original);
}

TEST_CASE_FIXTURE(Node, "LMR: the sync calls check their segments") {
    const Region first = region(64);
    const Region second = region(64, kEveryAccess, zone());
    for (const auto sync : {dat_lmr_sync_rdma_read, dat_lmr_sync_rdma_write}) {
        DAT_LMR_TRIPLET segments[] = {first.local(), second.local()};
        ok(sync(ia, segments, 2));
        fails(sync(ia, nullptr, 1), DAT_INVALID_PARAMETER);
        segments[1].segment_length += 1;
        fails(sync(ia, segments, 2), DAT_INVALID_PARAMETER);
        segments[0].lmr_context ^= 0x5A5A00;
        fails(sync(ia, segments, 1), DAT_INVALID_PARAMETER);
    }
}

enum class Fault { unknown_key, freed_key, before_start, past_end, no_privilege, other_zone };
enum class Access { write, read, atomic };

// Registers `range` so that the access returned is at fault.
DAT_RMR_TRIPLET faulty_target(const Node& node, Bytes range, Fault fault, Access access) {
    constexpr int kNeeded[] = {DAT_MEM_PRIV_REMOTE_WRITE_FLAG, DAT_MEM_PRIV_REMOTE_READ_FLAG,
                               DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
    const int withheld = fault == Fault::no_privilege ? kNeeded[static_cast<int>(access)] : 0;
    const Region region = node.enrol(range, kEveryAccess & ~withheld,
                                     fault == Fault::other_zone ? node.zone() : node.pz);
    DAT_RMR_TRIPLET target = region.remote();
    const int step = access == Access::atomic ? 8 : 1;
    if (fault == Fault::unknown_key) target.rmr_context ^= 0x5A5A00;
    if (fault == Fault::before_start) target.virtual_address -= step;
    if (fault == Fault::past_end) target.virtual_address += step;
    if (fault == Fault::freed_key) {
        ok(dat_lmr_free(region.lmr));
        node.enrol(range);  // This may take the old key's place, but must not revive it.
    }
    return target;
}

void check_protection(Access access, std::size_t size) {
    Pair bystanders;
    const Region local = bystanders.near.region(size);
    const Bytes memory = bystanders.far.allocate(size + 128);
    for (const Fault fault : {Fault::unknown_key, Fault::freed_key, Fault::before_start,
                              Fault::past_end, Fault::no_privilege, Fault::other_zone}) {
        INFO(size, " bytes, fault ", fault);
        const Endpoint client = bystanders.near.endpoint();
        const Endpoint server = bystanders.far.endpoint();
        bystanders.join(client, server);
        const DAT_RMR_TRIPLET target =
            faulty_target(bystanders.far, {memory.data + 64, size}, fault, access);
        local.fill(1);
        memory.fill(2);

        // A failure is reported even when a success would not have been.
        const int flags = device().iwarp ? 0 : DAT_COMPLETION_SUPPRESS_FLAG;
        ok(access == Access::write  ? client.write(local, target, 1, flags)
           : access == Access::read ? client.read(local, target, 1, flags)
                                    : client.fetch_add(local, target, 1, 1));
        ok(client.send(local.part(0, 8), 2));
        client.expect_refusal(1);
        const Completion follower = expect_completion(client.requests, 2);
        if (!device().iwarp) CHECK(follower.status == DAT_DTO_ERR_FLUSHED);
        server.expect_end();

        CHECK(local.holds(1));
        // On iWARP, the frames that are within the region land before the one that is not.
        const bool partial = device().checks_by_frame && fault == Fault::past_end && size > kKiB;
        const std::size_t intact = partial ? 64 + size : 0;
        CHECK(Bytes{memory.data + intact, memory.size - intact}.holds(2, intact));
    }
    bystanders.expect_traffic(bystanders.client, bystanders.server);
}

TEST_CASE("protection: a bad write touches no memory and breaks only its connection") {
    on_each_data_path([] {
        check_protection(Access::write, 16);
        check_protection(Access::write, 300 * kKiB);
    });
}

TEST_CASE("protection: a bad read touches no memory and breaks only its connection") {
    on_each_data_path([] {
        check_protection(Access::read, 16);
        check_protection(Access::read, 300 * kKiB);
    });
}

TEST_CASE("protection: a bad atomic touches no memory and breaks only its connection") {
    if (device().atomics) return check_protection(Access::atomic, 8);
    Pair pair;
    fails(pair.client.fetch_add(pair.near.region(8), pair.far.region(8).remote(), 1),
          DAT_MODEL_NOT_SUPPORTED);
}

TEST_CASE_FIXTURE(Nodes, "protection: an address that wraps around is refused") {
    const Region region = far.region(64);
    expect_no_access(*this, {~DAT_VADDR{7}, 64, region.remote_key}, region);
}

TEST_CASE_FIXTURE(Pair, "protection: a key that has worked stops when its region is freed") {
    const Region region = far.region(300 * kKiB);
    expect_access(*this, region.remote(), region);
    ok(dat_lmr_free(region.lmr));
    region.clear();
    ok(client.write(near.region_with(1, region.size), region.remote()));
    client.expect_refusal(0);
    CHECK(region.is_clear());
}

TEST_CASE_FIXTURE(Pair, "RMR: a bind opens part of a region under the key that a query shows") {
    if (lacks_windows(far)) return;
    const Region region = far.region(300 * kKiB, kLocalAccess);
    const Region range = region.part(100, 280 * kKiB);
    const DAT_RMR_HANDLE rmr = far.rmr();
    CHECK(query_rmr(rmr).ia_handle == far.ia);
    CHECK(query_rmr(rmr).pz_handle == far.pz);
    CHECK(query_rmr(rmr).rmr_scope == DAT_RMR_SCOPE_PZ);

    // Any endpoint of the zone may bind it.
    const Endpoint binder = far.endpoint();
    join(near.endpoint(), binder);
    DAT_RMR_TRIPLET window = binder.expose(rmr, range, kRemoteAccess);
    const DAT_RMR_PARAM param = query_rmr(rmr);
    CHECK(param.rmr_context == window.rmr_context);
    CHECK(param.mem_priv == kRemoteAccess);
    CHECK(param.lmr_triplet.virtual_address == window.virtual_address);
    CHECK(param.lmr_triplet.segment_length == range.size);
    CHECK(param.lmr_triplet.lmr_context == region.local_key);
    expect_access(*this, window, range);

    window.segment_length = 8;
    window.virtual_address +=
        (device().windows_overreach ? region.size - (range.data - region.data) : range.size) - 7;
    expect_no_access(*this, window, region);
    window = server.expose(far.rmr(), range.part(0, 8), DAT_MEM_PRIV_REMOTE_READ_FLAG);
    expect_no_access(*this, window, region);
}

TEST_CASE_FIXTURE(Pair, "RMR: a rebind, an unbind and a free each revoke the old key") {
    if (lacks_windows(far)) return;
    const Region first = far.region(64, kLocalAccess);
    const Region second = far.region(64, kLocalAccess);
    const DAT_RMR_HANDLE rmr = far.rmr();
    const DAT_RMR_TRIPLET old_window = server.expose(rmr, first, kRemoteAccess);
    fails(dat_lmr_free(first.lmr), DAT_INVALID_STATE);
    expect_access(*this, old_window, first);

    SUBCASE("rebind") {
        const DAT_RMR_TRIPLET window = server.expose(rmr, second, kRemoteAccess);
        CHECK(window.rmr_context != old_window.rmr_context);
        CHECK(query_rmr(rmr).rmr_context == window.rmr_context);
        expect_access(*this, window, second);
        fails(dat_lmr_free(second.lmr), DAT_INVALID_STATE);
    }
    SUBCASE("unbind") { server.expose(rmr, first.part(0, 0), DAT_MEM_PRIV_NONE_FLAG); }
    SUBCASE("free") { ok(dat_rmr_free(rmr)); }
    expect_no_access(*this, old_window, first);
    ok(dat_lmr_free(first.lmr));
}

TEST_CASE_FIXTURE(Pair, "RMR: a key that is sent right behind its bind works") {
    if (lacks_windows(far)) return;
    const Region range = far.region(64, kLocalAccess);
    DAT_RMR_TRIPLET window = range.remote();
    ok(client.receive(near.region(8)));
    ok(server.bind(far.rmr(), range, kRemoteAccess, &window.rmr_context, 1,
                   DAT_COMPLETION_SUPPRESS_FLAG));
    ok(server.send(range.part(0, 8), 2));
    expect_success(client.receives, 0);
    expect_success(server.requests, 2);
    expect_access(*this, window, range);
}

TEST_CASE_FIXTURE(Pair, "RMR: a bind checks its range, access, zones and endpoint") {
    if (lacks_windows(far)) return;
    const Region region = far.enrol({far.allocate(128).data, 64});
    const DAT_RMR_HANDLE rmr = far.rmr();
    const DAT_PZ_HANDLE other_zone = far.zone();
    DAT_RMR_HANDLE foreign = DAT_HANDLE_NULL;
    ok(dat_rmr_create(other_zone, &foreign));
    DAT_RMR_CONTEXT key = 0;

    fails(server.bind(rmr, region.part(1, 64), kRemoteAccess, &key), DAT_INVALID_PARAMETER);
    fails(server.bind(rmr, far.region(64, DAT_MEM_PRIV_LOCAL_READ_FLAG),
                      DAT_MEM_PRIV_REMOTE_WRITE_FLAG, &key),
          DAT_PRIVILEGES_VIOLATION);
    fails(server.bind(rmr, far.region(64, kEveryAccess, other_zone), kRemoteAccess, &key),
          DAT_PROTECTION_VIOLATION);
    fails(server.bind(foreign, region, kRemoteAccess, &key), DAT_PROTECTION_VIOLATION);
    fails(far.endpoint().bind(rmr, region, kRemoteAccess, &key), DAT_INVALID_STATE);
    const DAT_LMR_TRIPLET range = region.local();
    fails(dat_rmr_bind(rmr, region.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB,
                       server.handle, cookie(0), kNoFlags, &key),
          DAT_MODEL_NOT_SUPPORTED);
    expect_no_event(server.requests);

    ok(dat_ep_disconnect(server.handle, DAT_CLOSE_ABRUPT_FLAG));
    server.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    DAT_RMR_TRIPLET window = region.remote();
    ok(server.bind(rmr, region, kRemoteAccess, &window.rmr_context));
    const DAT_EVENT event = expect_event(server.requests, DAT_RMR_BIND_COMPLETION_EVENT);
    CHECK(event.event_data.rmr_completion_event_data.status == DAT_RMR_BIND_FAILURE);
    expect_no_access(*this, window, region);
}

TEST_CASE_FIXTURE(Pair, "RMR: one for an endpoint serves only it, until a send invalidates it") {
    if (lacks_windows_for_ep(far)) {
        return fails(dat_ep_post_send_with_invalidate(client.handle, 0, nullptr, cookie(0),
                                                      kNoFlags, DAT_TRUE, 1),
                     DAT_MODEL_NOT_SUPPORTED);
    }
    const Region range = far.region(64, kLocalAccess);
    DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
    ok(dat_rmr_create_for_ep(far.pz, &rmr));
    CHECK(query_rmr(rmr).rmr_scope == DAT_RMR_SCOPE_EP);
    DAT_RMR_TRIPLET window = server.expose(rmr, range, kRemoteAccess);
    expect_no_access(*this, window, range);

    const Region note = far.region(8);
    DAT_LMR_TRIPLET source = near.region_with(1, 8).local();
    const auto send = [&](DAT_BOOLEAN invalidate) {
        ok(server.receive(note));
        ok(dat_ep_post_send_with_invalidate(client.handle, 1, &source, cookie(0), kNoFlags,
                                            invalidate, window.rmr_context));
        CHECK(expect_success(client.requests, 0).operation == DAT_DTO_SEND);
        return expect_success(server.receives, 0);
    };
    CHECK(send(DAT_FALSE).operation == DAT_DTO_RECEIVE);
    CHECK(note.holds(1));

    CHECK(query_rmr(rmr).rmr_context == window.rmr_context);
    send(DAT_TRUE);
    CHECK(query_rmr(rmr).rmr_context == 0);

    // It can be bound again, whether or not it was invalidated.
    for (const bool invalidating : {false, true, true}) {
        window = server.expose(rmr, range, kRemoteAccess);
        expect_access(*this, window, range);
        if (!invalidating) continue;
        const Completion received = send(DAT_TRUE);
        CHECK(received.operation == DAT_DTO_RECEIVE_WITH_INVALIDATE);
        CHECK(received.rmr_context == window.rmr_context);
    }
    range.clear();
    ok(client.write(near.region_with(1, 64), window));
    client.expect_refusal(0);
    CHECK(range.is_clear());
    ok(dat_lmr_free(range.lmr));
}

TEST_CASE_FIXTURE(Pair, "RMR: a read fills local memory that a remote key names") {
    const DAT_RMR_TRIPLET source = far.region_with(1, 200).remote();
    const Region sink = near.region(200);
    const auto read_to = [&](DAT_RMR_TRIPLET local) {
        sink.clear();
        return dat_ep_post_rdma_read_to_rmr(client.handle, &local, cookie(1), &source, kNoFlags);
    };
    DAT_RMR_TRIPLET unknown = sink.remote();
    unknown.rmr_context ^= 0x5A5A00;
    fails(read_to(unknown), DAT_PROTECTION_VIOLATION);
    fails(read_to(sink.part(1, 200).remote()), DAT_INVALID_PARAMETER);
    ok(read_to(sink.remote()));
    CHECK(expect_success(client.requests, 1).operation == DAT_DTO_RDMA_READ);
    CHECK(sink.holds(1));

    if (lacks_windows(near)) return;
    ok(read_to(client.expose(near.rmr(), sink, kRemoteAccess)));
    expect_success(client.requests, 1);
    CHECK(sink.holds(1));
}

}  // namespace
}  // namespace dapple::test
