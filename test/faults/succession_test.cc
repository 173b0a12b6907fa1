// Direct copies name a process by its id, which may pass to another program or process.

#include <sched.h>
#include <sys/mount.h>
#include <sys/personality.h>

#include <cerrno>

#include "test/faults/child.h"
#include "test/faults/succession.h"
#include "test/faults/system_calls.h"

namespace dapple::test {
namespace {

using Manner = Succession::Manner;
using Moment = Succession::Moment;

enum class Copy { write, read, pull_a_slice, push_a_slice };

Moment moment_for(Copy copy) {
    if (copy == Copy::pull_a_slice) return Moment::sending;
    return copy == Copy::push_a_slice ? Moment::receiving : Moment::idle;
}

void check_copy_after(Manner manner, Copy copy, std::size_t size) {
    INFO("copy ", static_cast<int>(copy), " of ", size, " bytes");
    Node node;
    const Region source = node.region_with(1, size);
    const Region sink = node.region(size);
    Peer peer("predecessor");
    const pid_t id = peer.pid();
    peer.tell(Succession{manner, moment_for(copy)});
    const Endpoint ep = peer.accept(node);
    auto remote = peer.hear<DAT_RMR_TRIPLET>();
    remote.segment_length = size;

    if (copy == Copy::push_a_slice) ok(ep.send(source));
    peer.tell(true);
    if (manner == Manner::reused_id) REQUIRE(peer.succeeded());
    REQUIRE(peer.hear<pid_t>() == id);

    // Each of these copies before it returns. A second send makes the first go on.
    ok(copy == Copy::write          ? ep.write(source, remote)
       : copy == Copy::read         ? ep.read(sink, remote)
       : copy == Copy::pull_a_slice ? ep.receive(sink)
                                    : ep.send(source));
    peer.tell(true);
    const bool successor_is_untouched = peer.hear<bool>();
    REQUIRE(successor_is_untouched);
    REQUIRE(sink.is_clear());

    const DAT_EVD_HANDLE outcomes = copy == Copy::pull_a_slice ? ep.receives : ep.requests;
    REQUIRE(expect_completion(outcomes, 0).status != DAT_DTO_SUCCESS);
    ep.expect(DAT_CONNECTION_EVENT_BROKEN);
}

void check_each_copy_after(Manner manner) {
    for (const Copy copy : {Copy::write, Copy::read}) check_copy_after(manner, copy, 100);
    for (const Copy copy : {Copy::write, Copy::read, Copy::pull_a_slice, Copy::push_a_slice}) {
        check_copy_after(manner, copy, Succession::kBytes);
    }
}

TEST_CASE("succession: no byte moves to or from the program that a peer execs") {
    Child child([](const Channel&) {
        // Where this is allowed, all that the two programs map is at the same addresses.
        personality(ADDR_NO_RANDOMIZE);
        check_each_copy_after(Manner::exec);
    });
    CHECK(child.succeeded());
}

TEST_CASE("succession: no byte moves to or from a peer's child that is given its id") {
    if (lacks_pid_namespaces()) return;
    Child child(
        [](const Channel&) {
            REQUIRE(unshare(CLONE_NEWNS) == 0);
            REQUIRE(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0);
            REQUIRE(mount("proc", "/proc", "proc", 0, nullptr) == 0);
            // As before Linux 5.3. The service thread would otherwise hear of the exit first.
            intercept_system_call(SYS_pidfd_open, SECCOMP_RET_ERRNO | ENOSYS);
            check_each_copy_after(Manner::reused_id);
        },
        Child::Pids::own_namespace);
    CHECK(child.succeeded());
}

TEST_CASE_FIXTURE(Node, "succession: a peer that execs in the middle of a copy holds no memory") {
    const Region source = region_with(1, Succession::kBytes);
    const Peer peer("predecessor");
    peer.tell(Succession{Manner::exec, Moment::receiving, false});
    const Endpoint ep = peer.accept(*this);
    peer.hear<DAT_RMR_TRIPLET>();
    ok(ep.send(source));
    peer.tell(true);
    peer.hear<pid_t>();

    expect_flush(ep.requests, 0);
    ep.expect(DAT_CONNECTION_EVENT_BROKEN);
    ok(dat_lmr_free(source.lmr));
}

}  // namespace
}  // namespace dapple::test
