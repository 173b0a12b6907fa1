// Registration and revocation can take any time, and the IA's other calls go on meanwhile.

#include "test/api/threads/hold.h"
#include "test/api/threads/neighbours.h"
#include "test/faults/child.h"
#include "test/faults/system_calls.h"

namespace dapple::test {
namespace {

TEST_CASE("slow call: waits, traffic and set-up go on during a registration") {
    if (PageHold::is_unavailable()) return;
    PageHold page;
    Nodes nodes;
    const Connection connection(nodes);
    page.arm();
    Region region{page.bytes()};
    const Task registration([&] {
        return nodes.far.try_enrol(region, DAT_MEM_TYPE_VIRTUAL, {.for_va = region.data},
                                   DAT_MEM_PRIV_ALL_FLAG);
    });
    page.await();

    connection.expect_time_outs();
    connection.expect_traffic();
    const Connection fresh(nodes);
    ok(dat_lmr_free(fresh.sink.lmr));
    const bool was_held_throughout = page.release();
    REQUIRE(was_held_throughout);
    ok(registration.result());
}

// Stays inside its first direct copy for good, neither running nor stopped.
void freeze_in_a_copy(const Channel& owner) {
    static const Channel* told = nullptr;
    told = &owner;
    Node node;
    const Region source = node.region_with(1, 8);
    const Endpoint ep = connect_to(owner, node);
    const auto sink = owner.hear<DAT_RMR_TRIPLET>();
    const Handling trap(SIGSYS, [](int, siginfo_t*, void*) {
        told->tell(true);
        for (;;) pause();
    });
    intercept_system_call(SYS_process_vm_writev, SECCOMP_RET_TRAP);
    ok(ep.write(source, sink));
    expect_success(ep.requests, 0);
    owner.tell(false);
}

TEST_CASE("slow call: waits, traffic and set-up go on while a frozen peer holds up a free") {
    if (skips(!device().direct_copy, "no revocation waits for a peer")) return;
    Child peer(freeze_in_a_copy);
    Nodes nodes;
    const Region target = nodes.far.region(8);
    const Endpoint frozen = accept_from(peer, nodes.far);
    peer.tell(target.remote());
    if (skips(!peer.hear<bool>(), "direct copies are forbidden")) return;
    const Connection connection(nodes);

    // A free gives up after a second. On a busy machine the work may not fit within the first.
    const bool fits_within_a_free = eventually([&] {
        std::uint64_t free_ended = 0;
        const Task free([&] {
            const DAT_RETURN status = dat_lmr_free(target.lmr);
            free_ended = now_us();
            return status;
        });
        pause_for(5 * kMoment);
        connection.expect_time_outs();
        expect_no_event(frozen.receives);
        expect_no_event(frozen.connections);
        connection.expect_traffic();
        const Connection fresh(nodes);
        const std::uint64_t work_ended = now_us();
        REQUIRE(DAT_GET_TYPE(free.result()) == DAT_INVALID_STATE);
        return work_ended < free_ended;
    });
    CHECK(fits_within_a_free);
    peer.kill();
    ok(dat_lmr_free(target.lmr));
}

}  // namespace
}  // namespace dapple::test
