// Shared memory between processes that are confined, or that lose their keys while they write.

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/fd.h"
#include "test/faults/child.h"
#include "test/faults/system_calls.h"

namespace dapple::test {
namespace {

using Pids = Child::Pids;

constexpr uid_t kNobody = 65534;

void forbid_direct_copies() {
    intercept_system_call(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM);
    intercept_system_call(SYS_process_vm_writev, SECCOMP_RET_ERRNO | EPERM);
    REQUIRE(syscall(SYS_process_vm_writev, getpid(), nullptr, 0, nullptr, 0, 0) == -1);
}

enum class Move { send, write, read };

// Both sides call it. Each moves a long and a short message in every way, `first` first.
void trade(const Channel& other, Node& node, const Endpoint& ep, Move first = Move::send) {
    for (int turn = 0; turn < 6; ++turn) {
        const auto move = static_cast<Move>((static_cast<int>(first) + turn) % 3);
        const std::size_t size = turn < 3 ? kMiB + 3 : 100;
        const Region source = node.region_with(turn, size);
        const Region sink = node.region(size);
        if (move == Move::send) ok(ep.receive(sink));
        other.tell((move == Move::read ? source : sink).remote());
        const auto remote = other.hear<DAT_RMR_TRIPLET>();
        ok(move == Move::send    ? ep.send(source)
           : move == Move::write ? ep.write(source, remote)
                                 : ep.read(sink, remote));
        expect_success(ep.requests, 0);
        if (move == Move::send) expect_success(ep.receives, 0);
        other.tell(true);
        other.hear<bool>();
        REQUIRE(sink.holds(turn));
    }
}

void trade_with(Child& child, int times = 1, Move first = Move::send) {
    Node node;
    const Endpoint ep = accept_from(child, node);
    while (times-- > 0) trade(child, node, ep, first);
    CHECK(child.succeeded());
}

void connect_and_trade(const Channel& other) {
    Node node;
    trade(other, node, connect_to(other, node));
}

TEST_CASE("direct copies: forbidden from the start, the rings carry everything") {
    Child child([](const Channel& parent) {
        forbid_direct_copies();
        connect_and_trade(parent);
    });
    trade_with(child);
}

TEST_CASE("direct copies: forbidden later, whatever finds it out goes through the rings") {
    for (const Move first : {Move::send, Move::write, Move::read}) {
        Child child([first](const Channel& parent) {
            Node node;
            const Endpoint ep = connect_to(parent, node);
            trade(parent, node, ep, first);
            forbid_direct_copies();
            trade(parent, node, ep, first);
        });
        trade_with(child, 2, first);
    }
}

TEST_CASE("PID namespaces: a peer in an inner one") {
    if (lacks_pid_namespaces()) return;
    Child child(connect_and_trade, Pids::own_namespace);
    trade_with(child);
}

TEST_CASE("PID namespaces: peers that cannot see each other") {
    if (lacks_pid_namespaces()) return;
    // Each is process 1, so a copy by number would go to the copier itself.
    Child caller(connect_and_trade, Pids::own_namespace);
    Child listener(
        [&caller](const Channel&) {
            Node node;
            trade(caller, node, accept_from(caller, node));
        },
        Pids::own_namespace);
    CHECK(listener.succeeded());
    CHECK(caller.succeeded());
}

// ---- Revocation ----

// Writes to the owner's memory until the connection ends, as often as it is told to.
void write_until_refused(const Channel& owner) {
    Node node;
    const Region source = node.region_with(1, 4 * kMiB);
    while (owner.hear<bool>()) {
        const Endpoint ep = connect_to(owner, node);
        const auto sink = owner.hear<DAT_RMR_TRIPLET>();
        do {
            ok(ep.write(source.part(0, sink.segment_length), sink));
        } while (expect_completion(ep.requests, 0).status == DAT_DTO_SUCCESS);
        ep.expect_end();
    }
}

enum class Revocation { free, unbind, rebind, invalidate };

void check_window_revocation(Revocation revocation, bool stop_the_writer) {
    Child writer(write_until_refused);
    Nodes nodes;
    Node& node = nodes.far;
    const Endpoint invalidator = nodes.near.endpoint();
    const Endpoint binder = node.endpoint();
    nodes.join(invalidator, binder);
    const Region memory = node.region(kMiB, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);

    for (const std::size_t size : {memory.size, std::size_t{256}}) {
        const Region sink = memory.part(0, size);
        const DAT_RMR_HANDLE rmr = node.rmr();
        const DAT_RMR_TRIPLET window = binder.expose(rmr, sink, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
        writer.tell(true);
        const Endpoint ep = accept_from(writer, node);
        writer.tell(window);
        REQUIRE(eventually([&] { return sink.holds(1); }));

        if (stop_the_writer) writer.stop();
        if (revocation == Revocation::free) {
            ok(dat_rmr_free(rmr));
        } else if (revocation == Revocation::invalidate) {
            ok(binder.receive(node.region(8)));
            ok(dat_ep_post_send_with_invalidate(invalidator.handle, 0, nullptr, cookie(0), kNoFlags,
                                                DAT_TRUE, window.rmr_context));
            expect_success(binder.receives, 0);
        } else {
            binder.expose(rmr, revocation == Revocation::rebind ? sink : sink.part(0, 0),
                          DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
        }
        sink.clear();
        if (stop_the_writer) writer.resume();
        ep.expect_end();
        REQUIRE(memory.is_clear());
    }
    writer.tell(false);
    CHECK(writer.succeeded());
    CHECK(memory.is_clear());
}

TEST_CASE("revocation: no byte lands in a window that is freed, unbound, rebound or invalidated") {
    using enum Revocation;
    on_each_data_path([] {
        for (const Revocation revocation : {free, unbind, rebind, invalidate}) {
            for (const bool stopped : {false, true}) {
                INFO("revocation ", static_cast<int>(revocation), ", stopped: ", stopped);
                check_window_revocation(revocation, stopped);
            }
        }
    });
}

TEST_CASE(
    "revocation: an owner in an inner PID namespace needs nothing of a writer it cannot see") {
    if (lacks_pid_namespaces()) return;
    for (const bool killed : {false, true}) {
        INFO("killed: ", killed);
        Child writer(write_until_refused);
        Child owner(
            [&writer](const Channel& parent) {
                Node node;
                const Region sink = node.region(4 * kMiB);
                writer.tell(true);
                const Endpoint ep = accept_from(writer, node);
                writer.tell(sink.remote());
                REQUIRE(eventually([&] { return sink.holds(1); }));
                parent.tell(true);
                parent.hear<bool>();
                ok(dat_lmr_free(sink.lmr));
                sink.clear();
                parent.tell(true);
                ep.expect_end();
                REQUIRE(sink.is_clear());
            },
            Pids::own_namespace);
        owner.hear<bool>();
        killed ? writer.kill() : writer.stop();
        owner.tell(true);
        owner.hear<bool>();
        if (!killed) writer.resume();
        CHECK(owner.succeeded());
    }
}

// ---- Users ----

TEST_CASE("users: an ordinary one's processes connect") {
    if (lacks_root()) return;
    Child child([](const Channel&) {
        REQUIRE(setuid(kNobody) == 0);
        Child other(connect_and_trade);
        Node node;
        trade(other, node, accept_from(other, node));
        REQUIRE(other.succeeded());
    });
    CHECK(child.succeeded());
}

// The name of one of root's ports, and a socket that the kernel knows as another user's.
struct Stranger {
    explicit Stranger(DAT_CONN_QUAL port)
        : size(offsetof(sockaddr_un, sun_path) + 1 +
               std::sprintf(&name.sun_path[1], "dapple-shm/0/%u", static_cast<unsigned>(port))) {
        REQUIRE(setuid(kNobody) == 0);
    }

    const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&name); }

    sockaddr_un name{.sun_family = AF_UNIX};
    socklen_t size;
    Fd socket{::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
};

void expect_silent_close(const Fd& socket) {
    char byte = 0;
    REQUIRE(recv(socket.get(), &byte, 1, 0) == 0);
}

TEST_CASE("users: another one's caller is refused") {
    if (lacks_root()) return;
    Child child([](const Channel& parent) {
        const auto listener = parent.hear<Listener>();
        const Stranger stranger(listener.qualifier);
        const Node node;
        const Endpoint ep = node.endpoint();
        ok(ep.connect(listener));
        ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);

        REQUIRE(connect(stranger.socket.get(), stranger.address(), stranger.size) == 0);
        expect_silent_close(stranger.socket);
    });
    const Node node;
    const Listener listener = node.listen();
    child.tell(listener);
    CHECK(child.succeeded());
    expect_no_event(listener.evd);
}

TEST_CASE("users: another one's listener under our name is sent nothing") {
    if (lacks_root()) return;
    Child child([](const Channel& parent) {
        const Stranger stranger(parent.hear<Listener>().qualifier);
        REQUIRE(bind(stranger.socket.get(), stranger.address(), stranger.size) == 0);
        REQUIRE(listen(stranger.socket.get(), SOMAXCONN) == 0);
        parent.tell(true);
        parent.hear<bool>();
        expect_silent_close(Fd(accept(stranger.socket.get(), nullptr, nullptr)));
    });
    const Node node;
    const Listener squatted = node.vacant_listener();
    child.tell(squatted);
    child.hear<bool>();
    const Endpoint ep = node.endpoint();
    ok(ep.connect(squatted));
    ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    child.tell(true);
    CHECK(child.succeeded());
}

}  // namespace
}  // namespace dapple::test
