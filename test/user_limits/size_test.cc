// Limits on file size and on memory.

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "test/user_limits/user.h"

namespace dapple::test {
namespace {

constexpr std::size_t kLarge = kMiB + 3;

// A small and a large one of each request, on memory that is registered now.
void expect_every_request_to_work(Pair& pair) {
    for (const std::size_t size : {std::size_t{100}, kLarge}) {
        const Region source = pair.near.region_with(1, size);
        const Region target = pair.far.region(size);
        const Region back = pair.near.region(size);
        ok(pair.client.write(source, target.remote(), 1, DAT_COMPLETION_SUPPRESS_FLAG));
        ok(pair.client.read(back, target.remote(), 2));
        expect_success(pair.client.requests, 2);
        REQUIRE(back.holds(1));

        target.clear();
        ok(pair.server.receive(target, 3));
        ok(pair.client.send(source, 4));
        expect_success(pair.client.requests, 4);
        expect_success(pair.server.receives, 3);
        REQUIRE(target.holds(1));
    }
}

void register_many(Node& node, std::size_t count) {
    const Bytes bytes = node.allocate(8);
    while (count-- > 0) node.enrol(bytes);
}

std::size_t address_space() {
    std::size_t pages = 0;
    REQUIRE((std::ifstream("/proc/self/statm") >> pages).good());
    return pages * getpagesize();
}

TEST_CASE("ulimit -f and -v: 64 ranks connect all to all under 16 MiB and 2 GiB") {
    as_ordinary_user({{RLIMIT_FSIZE, 16 * kMiB}, {RLIMIT_AS, 2048 * kMiB}, {RLIMIT_NOFILE, 1024}},
                     [] { run_all_to_all(64); });
}

TEST_CASE("ulimit -f: keys beyond what a file may hold work, and are checked") {
    as_ordinary_user({{RLIMIT_FSIZE, kMiB}}, [] {
        Pair pair;
        register_many(pair.near, 40'000);
        register_many(pair.far, 40'000);
        expect_every_request_to_work(pair);

        const Region readable = pair.far.region(8, DAT_MEM_PRIV_REMOTE_READ_FLAG);
        ok(pair.client.write(pair.near.region_with(1, 8), readable.remote(), 5,
                             DAT_COMPLETION_SUPPRESS_FLAG));
        if (!device().iwarp) {
            REQUIRE(expect_completion(pair.client.requests, 5).status == DAT_DTO_ERR_REMOTE_ACCESS);
        }
        pair.client.expect(DAT_CONNECTION_EVENT_BROKEN);
        REQUIRE(readable.is_clear());
    });
}

TEST_CASE("ulimit -f: under one too low for shared memory, TCP serves or the open says so") {
    const bool has_tcp = device().reaches_by_tcp;
    for (const rlim_t bytes : {0, 1000, 100'000}) {
        CAPTURE(bytes);
        as_ordinary_user({{RLIMIT_FSIZE, bytes}}, [&] {
            if (has_tcp) {
                Pair pair;
                expect_every_request_to_work(pair);
                return;
            }
            int ends[2];  // since the limit applies to a log too
            REQUIRE(pipe(ends) == 0);
            dup2(ends[1], STDERR_FILENO);
            DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
            DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
            const DAT_RETURN status = dat_ia_open(device().name, 8, &async, &ia);
            REQUIRE(DAT_GET_TYPE(status) == DAT_INSUFFICIENT_RESOURCES);
            char line[256] = "";
            REQUIRE(read(ends[0], line, sizeof line - 1) > 0);
            REQUIRE(std::strstr(line, "ulimit -f") != nullptr);
        });
    }
}

TEST_CASE("ulimit -v: a peer's keys work when there is no room to map them") {
    as_ordinary_user({}, [] {
        Pair pair;
        register_many(pair.far, 100'000);
        const Region source = pair.near.region_with(1, kLarge);
        const Region target = pair.far.region(kLarge);
        impose({RLIMIT_AS, address_space() + 2 * kMiB});
        ok(pair.client.write(source, target.remote()));
        expect_success(pair.client.requests, 0);
        REQUIRE(eventually([&] { return target.holds(1); }));
    });
}

TEST_CASE("ulimit -v: IAs open although ulimit -s would give their threads all of it") {
    as_ordinary_user({{RLIMIT_AS, 2048 * kMiB}}, [] {
        // As the C library does with ulimit -s, when a program starts.
        pthread_attr_t defaults{};
        pthread_attr_init(&defaults);
        REQUIRE(pthread_attr_setstacksize(&defaults, 1024 * kMiB) == 0);
        REQUIRE(pthread_setattr_default_np(&defaults) == 0);
        Pair pair;
        expect_every_request_to_work(pair);
    });
}

TEST_CASE("ulimit -l: nothing is locked") {
    as_ordinary_user({{RLIMIT_MEMLOCK, 0}}, [] {
        Pair pair;
        expect_every_request_to_work(pair);
    });
}

TEST_CASE("a process that cannot be traced or dumped connects, and moves data") {
    as_ordinary_user({}, [] {
        const auto trade = [](const Channel& other, Node& node, const Endpoint& ep) {
            const Region source = node.region_with(1, kLarge);
            const Region sink = node.region(kLarge);
            other.tell(source.remote());
            ok(ep.read(sink, other.hear<DAT_RMR_TRIPLET>()));
            expect_success(ep.requests, 0);
            REQUIRE(sink.holds(1));
            other.tell(true);
            other.hear<bool>();
        };
        Child hidden([&](const Channel& parent) {
            REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
            Node node;
            trade(parent, node, connect_to(parent, node));
        });
        Node node;
        trade(hidden, node, accept_from(hidden, node));
        REQUIRE(hidden.succeeded());
    });
}

TEST_CASE("with no limit, an IA has all the LMRs and EPs that it states") {
    as_ordinary_user({}, [] {
        Pair pair;
        const DAT_IA_ATTR& stated = device().limits;
        REQUIRE(stated.max_lmrs >= 524'288);
        REQUIRE(stated.max_eps >= 65'536);

        constexpr int kRegionsOfTheRequests = 2;
        register_many(pair.far, stated.max_lmrs - kRegionsOfTheRequests);
        DAT_EP_ATTR shallow = endpoint_attributes();
        shallow.max_recv_dtos = shallow.max_request_dtos = 1;
        for (int made = 1; made < stated.max_eps; ++made) {
            DAT_EP_HANDLE ep = DAT_HANDLE_NULL;
            ok(dat_ep_create(pair.far.ia, pair.far.pz, nullptr, nullptr, nullptr, &shallow, &ep));
        }
        expect_every_request_to_work(pair);
    });
}

}  // namespace
}  // namespace dapple::test
