// How MPI programs fork, exit and share their cores.

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "test/api/peer.h"

namespace dapple::test {
namespace {

TEST_CASE("what a rank has seen complete arrives, though it exits with no disconnect") {
    static constexpr unsigned kCount = 50;
    on_each_data_path([] {
        for (const std::size_t size : {std::size_t{8}, 20 * kKiB}) {
            Node node;
            Peer peer("last words");
            const Endpoint ep = peer.accept(node);
            const Region sink = node.region((kCount + 1) * size);
            for (unsigned i = 0; i <= kCount; ++i) ok(ep.receive(sink.part(i * size, size), i));
            peer.tell(kCount);
            peer.tell(size);
            CHECK(peer.succeeded());
            for (unsigned i = 0; i < kCount; ++i) {
                expect_success(ep.receives, i);
                CHECK(sink.part(i * size, size).holds(i));
            }
            expect_flush(ep.receives, kCount);
            ep.expect_end();
        }
    });
}

// A forked child that runs `body`, lives on until this object goes, and exits with its verdict.
class Child {
public:
    explicit Child(const std::function<bool()>& body) {
        int ends[2];
        REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
        pid_ = fork();
        REQUIRE(pid_ >= 0);
        close(ends[pid_ == 0 ? 0 : 1]);
        channel_.fd = ends[pid_ == 0 ? 1 : 0];
        char verdict = 0;
        if (pid_ == 0) {
            verdict = body() ? 1 : 0;
            _exit(write(channel_.fd, &verdict, 1) == 1 && read(channel_.fd, &verdict, 1) == 0 ? 0
                                                                                              : 1);
        }
        CHECK(channel_.hear<char>() == 1);
    }
    Child(const Child&) = delete;
    ~Child() {
        close(channel_.fd);
        int status = -1;
        waitpid(pid_, &status, 0);
        CHECK(status == 0);
    }

private:
    pid_t pid_;
    Channel channel_;
};

TEST_CASE_FIXTURE(Pair, "memory that was registered before a fork or system stays the parent's") {
    const Region source = near.region(20 * kKiB);
    const Region sink = far.region(source.size);
    const auto cross = [&](unsigned pattern) {
        source.fill(pattern);
        sink.clear();
        ok(server.receive(sink));
        ok(client.send(source));
        expect_success(server.receives, 0);
        expect_success(client.requests, 0);
        CHECK(sink.holds(pattern));
    };
    cross(1);
    {
        const Child child([&] { return sink.holds(1); });
        cross(2);
    }
    cross(3);
    // NOLINTNEXTLINE(*-command-processor,cert-env33-c): programs do call it.
    const int status = std::system("exit 7");
    CHECK(WEXITSTATUS(status) == 7);
    cross(4);
}

TEST_CASE_FIXTURE(Pair, "a forked child cannot use or close what it inherited") {
    const Region source = near.region(8);
    const Child child([&] {
        DAT_EVENT event{};
        const auto is_refused = [](DAT_RETURN status) {
            return DAT_GET_TYPE(status) == DAT_INVALID_HANDLE;
        };
        return is_refused(client.send(source)) &&
               is_refused(dat_evd_dequeue(server.receives, &event)) &&
               is_refused(dat_ep_disconnect(client.handle, DAT_CLOSE_ABRUPT_FLAG)) &&
               is_refused(dat_lmr_free(source.lmr)) &&
               is_refused(dat_ia_close(near.ia, DAT_CLOSE_ABRUPT_FLAG)) &&
               is_refused(dat_ia_close(far.ia, DAT_CLOSE_GRACEFUL_FLAG));
    });
    expect_traffic(client, server);
}

TEST_CASE_FIXTURE(Node, "a forked child does not hold on to a qualifier") {
    Listener listener = listen();
    const Child child([] { return true; });
    ok(dat_psp_free(listener.psp));
    ok(dat_psp_create(ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &listener.psp));
}

// The sanitizers cannot start a thread in the child of a process that has several.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE_FIXTURE(Pair, "a forked child opens IAs of its own") {
    const Child child([] {
        try {
            Pair own;
            own.expect_traffic(own.client, own.server);
            return true;
        } catch (...) {
            return false;
        }
    });
    expect_traffic(client, server);
}
#endif

std::uint64_t cpu_us() { return std::clock() * kSecond / CLOCKS_PER_SEC; }

TEST_CASE("a rank that waits for a stopped peer sleeps") {
    on_each_data_path([] {
        Node node;
        const Peer peer("sleeper");
        const Endpoint ep = peer.accept(node);
        const Region source = node.region(kMiB);
        peer.stop();
        const bool is_software = !device().emulated;
        for (int i = 0; i < (is_software ? 32 : 0); ++i) ok(ep.send(source));
        pause_for(kMoment);

        DAT_EVENT event{};
        DAT_COUNT more = 0;
        const std::uint64_t before = cpu_us();
        fails(dat_evd_wait(ep.receives, kSecond / 4, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
        CHECK(cpu_us() - before < kSecond / 20);
    });
}

thread_local int yields = 0;
thread_local bool is_core_wanted = false;

int yields_in(int polls, DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    yields = 0;
    while (polls-- > 0) REQUIRE(dat_evd_dequeue(evd, &event) == DAT_QUEUE_EMPTY);
    return yields;
}

TEST_CASE_FIXTURE(Pair, "a rank that polls in vain yields, and often if others want its core") {
    if (device().emulated) {
        std::puts("SKIP giving way: with a device, a poll never yields");
        return;
    }
    CHECK(yields_in(4 * 2048, client.receives) >= 4);
    is_core_wanted = true;
    yields_in(4 * 2048, client.receives);
    CHECK(yields_in(10 * 16, client.receives) >= 10);
    is_core_wanted = false;
}

}  // namespace

// Stands in for the C library's, to count the calls and to play a thread that takes its turn.
extern "C" [[gnu::visibility("default")]] int sched_yield() noexcept {
    ++yields;
    return is_core_wanted ? usleep(20) : static_cast<int>(syscall(SYS_sched_yield));
}

}  // namespace dapple::test
