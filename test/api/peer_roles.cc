// What a Peer can be told to do.

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "test/api/peer.h"
#include "test/api/tagged.h"

namespace dapple::test {
namespace {

void poll_briefly(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    for (const std::uint64_t end = now_us() + kMoment / 10; now_us() < end;) {
        REQUIRE(dat_evd_dequeue(evd, &event) == DAT_QUEUE_EMPTY);
    }
}

bool spin_on_last_byte(const Region& message, unsigned pattern) {
    const Region last = message.from(message.size - 1);
    for (const std::uint64_t end = now_us() + kPatience; now_us() < end;) {
        if (last.holds(pattern, message.size - 1)) return true;
    }
    return false;
}

TEST_CASE_FIXTURE(Role, "target") {
    using Manner = TargetRound::Manner;
    Node node;
    const Region memory = node.region(TargetRound::kRegionSize);
    const Endpoint ep = connect_to_test(node);
    test.tell(memory.remote());

    for (auto round = test.hear<TargetRound>(); round.manner != Manner::finished;
         round = test.hear<TargetRound>()) {
        const Region received = memory.part(TargetRound::kReceived, round.size);
        const Region written = memory.part(TargetRound::kWritten, round.size);
        const auto all_there = [&] {
            return written.holds(round.pattern) && received.holds(round.pattern);
        };
        received.clear();
        written.clear();
        memory.part(TargetRound::kReadable, round.size).fill(round.pattern);
        ok(ep.receive(received));

        if (round.manner == Manner::spinning_after_polling) {
            poll_briefly(ep.receives);
        } else {
            pause_for(kMoment);
        }
        test.tell(true);
        if (round.manner == Manner::asleep) {
            test.hear<bool>();
        } else {
            REQUIRE(spin_on_last_byte(round.send_is_last ? received : written, round.pattern));
        }
        const bool may_lag = round.manner == Manner::asleep || device().tail_may_lead;
        test.tell(may_lag ? eventually(all_there) : all_there());
        expect_success(ep.receives, 0);
    }
}

// Writes to the test's memory until the connection ends, as often as it is told to.
TEST_CASE_FIXTURE(Role, "writer") {
    Node node;
    const Region source = node.region_with(1, kMiB);
    while (test.hear<bool>()) {
        const Endpoint ep = connect_to_test(node);
        const auto sink = test.hear<DAT_RMR_TRIPLET>();
        do {
            ok(ep.write(source.part(0, sink.segment_length), sink));
        } while (expect_completion(ep.requests, 0).status == DAT_DTO_SUCCESS);
        ep.expect_end();
    }
}

// Posts no receive. When told to, exits with everything open.
TEST_CASE_FIXTURE(Role, "idler") {
    Node node;
    const Region memory = node.region(kKiB);
    connect_to_test(node);
    test.tell(memory.remote());
    test.hear<bool>();
    std::exit(0);
}

// Listens on a qualifier under 24, which names a privileged port for the socket manager too.
TEST_CASE_FIXTURE(Role, "small listener") {
    // Root keeps its other rights, since its libraries may lie where only it can read.
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3]{};
    REQUIRE(syscall(SYS_capget, &header, rights) == 0);
    rights[0].effective &= ~CAP_TO_MASK(CAP_NET_BIND_SERVICE);
    REQUIRE(syscall(SYS_capset, &header, rights) == 0);
    const Node node;
    Listener small = node.vacant_listener();
    DAT_RETURN status = DAT_SUCCESS;
    // Other runs of this test may hold some. Those on shared memory alone would not collide.
    const DAT_CONN_QUAL first = device().direct_copy ? 12 : 2;
    for (small.qualifier = first; small.qualifier < first + 9; ++small.qualifier) {
        status =
            dat_psp_create(node.ia, small.qualifier, small.evd, DAT_PSP_CONSUMER_FLAG, &small.psp);
        if (DAT_GET_TYPE(status) != DAT_CONN_QUAL_IN_USE) break;
    }
    ok(status);
    test.tell(small);
    const DAT_EVENT event = expect_event(small.evd, DAT_CONNECTION_REQUEST_EVENT);
    const DAT_CR_ARRIVAL_EVENT_DATA& request = event.event_data.cr_arrival_event_data;
    CHECK(request.conn_qual == small.qualifier);
    ok(dat_cr_accept(request.cr_handle, node.endpoint().handle, 0, nullptr));
    test.hear<bool>();
}

// Forks a child that inherits its descriptors, and lives until the test speaks or ends.
TEST_CASE_FIXTURE(Role, "parent") {
    const Node node;
    connect_to_test(node);
    if (fork() == 0) {
        char word = 0;
        _exit(read(test.fd, &word, 1) < 0 ? 1 : 0);
    }
    test.tell(true);
    pause();
}

// Forks a child that exits, then sends a message.
TEST_CASE_FIXTURE(Role, "forker") {
    Node node;
    const Endpoint ep = connect_to_test(node);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        std::exit(0);
    }
    int status = -1;
    REQUIRE(eventually([&] { return waitpid(child, &status, WNOHANG) == child; }));
    CHECK(status == 0);

    test.hear<bool>();
    ok(ep.send(node.region_with(5, 100)));
    expect_success(ep.requests, 0);
    test.hear<bool>();
}

TEST_CASE_FIXTURE(Role, "resize without memory") {
    const Node node;
    const DAT_EVD_HANDLE evd = node.evd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG, 8);
    for (int i = 0; i < 5; ++i) ok(post_software(evd, i));

    std::FILE* statm = std::fopen("/proc/self/statm", "re");
    REQUIRE(statm != nullptr);
    char pages[64] = "";
    REQUIRE(std::fgets(pages, sizeof pages, statm) != nullptr);
    std::fclose(statm);
    rlimit usual{};
    getrlimit(RLIMIT_AS, &usual);
    const rlimit tight{std::strtoul(pages, nullptr, 10) * getpagesize() + kMiB, usual.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
    const DAT_RETURN status = dat_evd_resize(evd, device().limits.max_evd_qlen);
    setrlimit(RLIMIT_AS, &usual);

    fails(status, DAT_INSUFFICIENT_RESOURCES);
    CHECK(query_evd(evd).evd_qlen == 8);
    for (int i = 5; i < 8; ++i) ok(post_software(evd, i));
    fails(post_software(evd, 8), DAT_QUEUE_FULL);
    ok(dat_evd_resize(evd, 64));
    for (int i = 0; i < 8; ++i) expect_software(evd, i);
}

// Opens entries of a dat.conf whose devices are absent, and tells how many lines that printed.
TEST_CASE_FIXTURE(Role, "prober") {
    const int conf = nameless_file();
    const char* names[] = {"dead-cma", "dead-scm", "dead-ucm"};
    dprintf(conf,
            "dead-cma u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 \"absent0 0\" \"\"\n"
            "dead-scm u2.0 nonthreadsafe default libdaploscm.so.2 dapl.2.0 \"absent_0 1\" \"\"\n"
            "dead-ucm u2.0 nonthreadsafe default libdaploucm.so.2 dapl.2.0 \"absent_0 2\" \"\"\n");
    setenv("DAT_OVERRIDE", ("/proc/self/fd/" + std::to_string(conf)).c_str(), 1);

    const Complaints complaints;
    for (std::string name : names) {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
        fails(dat_ia_open(name.data(), 8, &async, &ia), DAT_PROVIDER_NOT_FOUND);
    }
    test.tell<int>(complaints.count("\n"));
}

// Two long messages and a short one, and then it waits to be killed.
TEST_CASE_FIXTURE(Role, "tagged sender") {
    Node node;
    const Endpoint ep = connect_to_test(node, tags::attributes());
    const Region source = node.region(tags::kLong);
    ok(tags::send(ep, source, 1));
    ok(tags::send(ep, source, 2));
    tags::inject(ep, 33, 3);
    test.hear<bool>();
}

}  // namespace
}  // namespace dapple::test
