// Requests that reach a peer's mapped region.

#include <sys/resource.h>

#include "test/faults/system_calls.h"
#include "test/mapped/pages.h"

namespace dapple::test {
namespace {

constexpr std::size_t kTargetPages = 700;

// Exposes a region with a pattern, and checks at the end that it has the one that it is told of.
void be_target(const Channel& initiator) {
    const Pages memory(kTargetPages);
    const Node node;
    const Region region = node.enrol(memory.all());
    connect_to(initiator, node);
    initiator.tell(region.remote());
    REQUIRE(region.holds(initiator.hear<unsigned>()));
}

DAT_RMR_TRIPLET part_of(DAT_RMR_TRIPLET whole, std::size_t offset, std::size_t length) {
    whole.virtual_address += offset;
    whole.segment_length = length;
    return whole;
}

TEST_CASE("access: writes, reads and atomics need neither the target nor a direct copy") {
    if (lacks_mapping()) return;
    Child target(be_target);
    Child initiator([&target](const Channel& test) {
        forbid_direct_copies();
        Node node;
        const Endpoint ep = accept_from(target, node);
        const auto remote = target.hear<DAT_RMR_TRIPLET>();
        test.tell(true);
        test.hear<bool>();

        const Region local = node.region(remote.segment_length);
        for (const std::size_t size : {1, 7, 8, 9, 33, 4096, 4097, 100'000, 1 << 20, 5 << 19}) {
            INFO(size, " bytes");
            const Region bytes = local.part(0, size);
            bytes.fill(size);
            ok(ep.write(bytes, part_of(remote, 3, size)));
            expect_success(ep.requests, 0);
            bytes.clear();
            ok(ep.read(bytes, part_of(remote, 3, size)));
            expect_success(ep.requests, 0);
            REQUIRE(bytes.holds(size));
        }

        const Region word = local.part(0, 8);
        word.set_word(40);
        ok(ep.write(word, part_of(remote, 64, 8)));
        expect_success(ep.requests, 0);
        for (const std::uint64_t before : {40, 42}) {
            ok(ep.fetch_add(word, part_of(remote, 64, 8), 2));
            expect_success(ep.requests, 0);
            REQUIRE(word.word() == before);
        }
        local.fill(9);
        ok(ep.write(local, remote));
        expect_success(ep.requests, 0);
        target.tell(9U);
    });
    initiator.hear<bool>();
    target.stop();
    initiator.tell(true);
    CHECK(initiator.succeeded());
    target.resume();
    CHECK(target.succeeded());
}

TEST_CASE("access: no request succeeds once its target has died, though that is not yet noticed") {
    if (lacks_mapping()) return;
    for (const bool writes : {false, true}) {
        CAPTURE(writes);
        Child target(be_target);
        Child initiator([&](const Channel& test) {
            Node node;
            const Endpoint ep = accept_from(target, node);
            const auto remote = part_of(target.hear<DAT_RMR_TRIPLET>(), 0, 8);
            const Region word = node.region(8);
            ok(ep.write(word, remote));
            expect_success(ep.requests, 0);
            REQUIRE(count_views() == 1);
            // The service thread would find the hang-up by this call.
            intercept_system_call(SYS_recvfrom, SECCOMP_RET_ERRNO | EAGAIN);
            REQUIRE(write(test.fd, "", 1) == 1);
            char cue = 0;
            REQUIRE(read(test.fd, &cue, 1) == 1);
            ok(writes ? ep.write(word, remote) : ep.read(word, remote));
            expect_no_event(ep.requests);
            DAT_BOOLEAN are_requests_done = DAT_TRUE;
            ok(dat_ep_get_status(ep.handle, nullptr, nullptr, &are_requests_done));
            _exit(are_requests_done == DAT_FALSE ? 0 : 1);
        });
        initiator.hear<char>();
        target.kill();
        initiator.tell('k');
        CHECK(initiator.succeeded());
    }
}

TEST_CASE("access: a key that has just worked is still checked in full") {
    if (lacks_mapping()) return;
    enum class Fault { below, beyond, read_only, write_only, no_atomics, other_zone, freed, key };
    using enum Fault;
    for (const Fault fault :
         {below, beyond, read_only, write_only, no_atomics, other_zone, freed, key}) {
        INFO("fault ", static_cast<int>(fault));
        const Pages memory(4);
        Pair pair;
        const Endpoint& ep = pair.client;
        pair.far.enrol(memory.all());
        const int access = fault == read_only    ? DAT_MEM_PRIV_READ_FLAG
                           : fault == write_only ? DAT_MEM_PRIV_WRITE_FLAG
                                                 : DAT_MEM_PRIV_ALL_FLAG;
        const Region region = pair.far.enrol(memory.pages(1, 2), access,
                                             fault == other_zone ? pair.far.zone() : nullptr);
        const Region word = pair.near.region(8);
        DAT_RMR_TRIPLET remote = region.part(0, 8).remote();
        if (fault != other_zone) {
            word.fill(1, kPage);
            ok(fault == write_only ? ep.write(word, remote) : ep.read(word, remote));
            expect_success(ep.requests, 0);
            CHECK(count_views() == 1);
        }

        word.clear();
        if (fault == below) remote.virtual_address -= 1;
        if (fault == beyond) remote.virtual_address += region.size - 7;
        if (fault == freed) ok(dat_lmr_free(region.lmr));
        if (fault == key) remote.rmr_context ^= 1;
        ok(fault == write_only   ? ep.read(word, remote)
           : fault == no_atomics ? ep.fetch_add(word, remote, 1)
                                 : ep.write(word, remote));
        ep.expect_refusal(0);
        CHECK(word.is_clear());
        CHECK(memory.all().holds(1));
    }
}

TEST_CASE("access: ranges that begin or end outside the mapped pages arrive whole") {
    if (lacks_mapping()) return;
    on_each_data_path([] {
        Pair pair;
        const Endpoint& ep = pair.client;
        for (const std::size_t pages : {1, 5, 100}) {
            for (const std::size_t before : {0, 5, 3000}) {
                for (const std::size_t after : {0, 1, 7, 8, 9, 3000}) {
                    INFO(before, " bytes, ", pages, " pages and ", after, " bytes");
                    const std::size_t size = before + pages * kPage + after;
                    const Pages here(pages + 2);
                    const Pages there(pages + 2);
                    there.all().clear();
                    const Region local = pair.near.enrol({here.all().data + kPage - before, size});
                    const Region remote = pair.far.enrol({there.all().data + kPage - before, size});
                    local.fill(2);
                    ok(ep.write(local, remote.remote()));
                    expect_success(ep.requests, 0);
                    CHECK(remote.holds(2));
                    remote.fill(3);
                    ok(ep.read(local, remote.remote()));
                    expect_success(ep.requests, 0);
                    CHECK(local.holds(3));
                    local.fill(4);
                    ok(pair.server.receive(remote));
                    ok(ep.send(local));
                    expect_success(pair.server.receives, 0);
                    expect_success(ep.requests, 0);
                    CHECK(remote.holds(4));
                    remote.clear();
                    CHECK(there.all().is_clear());
                    ok(dat_lmr_free(local.lmr));
                    ok(dat_lmr_free(remote.lmr));
                }
            }
        }
    });
}

TEST_CASE_FIXTURE(Pair, "access: a write does not overtake a send that has yet to be received") {
    if (lacks_mapping()) return;
    const Pages memory(1);
    const Region flag = far.enrol(memory.all()).part(0, 8);
    const Region word = near.region(8);
    ok(client.write(word, flag.remote()));
    expect_success(client.requests, 0);
    REQUIRE(count_views() == 1);

    word.set_word(7);
    ok(client.send(word, 1));
    ok(client.write(word, flag.remote(), 2));
    expect_no_event(client.requests);
    CHECK(flag.is_clear());
    ok(server.receive(far.region(8)));
    expect_success(client.requests, 1);
    expect_success(client.requests, 2);
    CHECK(flag.word() == 7);
}

TEST_CASE_FIXTURE(Pair, "access: an RMR's key maps nothing, though its region is mapped") {
    if (lacks_mapping()) return;
    const Pages memory(4);
    const Region region = far.enrol(memory.all());
    REQUIRE(sharing_of(region) == "SSSS");
    ok(client.write(near.region_with(2, region.size),
                    server.expose(far.rmr(), region, DAT_MEM_PRIV_ALL_FLAG)));
    expect_success(client.requests, 0);
    CHECK(region.holds(2));
    CHECK(count_views() == 0);
}

TEST_CASE("access: views of freed regions hold no memory, and do not pile up") {
    if (lacks_mapping()) return;
    const Pages memory(16);
    Pair pair;
    const Region word = pair.near.region(8);
    for (std::uint64_t round = 1; round <= 400; ++round) {
        const Region region = pair.far.enrol(memory.all());
        word.set_word(round);
        ok(pair.client.write(word, region.part(0, 8).remote()));
        expect_success(pair.client.requests, 0);
        ok(dat_lmr_free(region.lmr));
        REQUIRE(region.word() == round);
    }
    CHECK(count_views() <= 16);
    CHECK(bytes_in_region_files() == 0);
    ok(dat_ep_free(pair.client.handle));
    CHECK(count_views() == 0);
}

TEST_CASE("limits: an initiator with few descriptors or little address space maps nothing") {
    if (lacks_mapping()) return;
    for (const int resource : {RLIMIT_NOFILE, RLIMIT_AS}) {
        INFO("resource ", resource);
        Child target([](const Channel& initiator) {
            const Pages memory(48 * kMiB / kPage);
            const Node node;
            const Region word = node.enrol(memory.all()).part(0, 8);
            connect_to(initiator, node);
            initiator.tell(word.remote());
            initiator.hear<bool>();
            REQUIRE(word.is_clear());
        });
        Child initiator([&](const Channel&) {
            const rlim_t most = resource == RLIMIT_AS ? 380 * kMiB : 48;
            const rlimit limit{most, most};
            REQUIRE(setrlimit(resource, &limit) == 0);
            Node node;
            const Endpoint ep = accept_from(target, node);
            ok(ep.write(node.region(8), target.hear<DAT_RMR_TRIPLET>()));
            expect_success(ep.requests, 0);
            REQUIRE(count_views() == 0);
            target.tell(true);
        });
        CHECK(initiator.succeeded());
        CHECK(target.succeeded());
    }
}

}  // namespace
}  // namespace dapple::test
