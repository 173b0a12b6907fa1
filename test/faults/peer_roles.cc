// The peer of succession_test.cc.

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>

#include "test/api/peer.h"
#include "test/faults/succession.h"
#include "test/faults/system_calls.h"

namespace dapple::test {
namespace {

const Bytes kMemory{reinterpret_cast<std::uint8_t*>(0x2000'0000), Succession::kBytes};
Succession plan;

void map_memory() {
    REQUIRE(mmap(kMemory.data, kMemory.size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == kMemory.data);
}

void act_as_successor() {
    const Channel test{Peer::kChannelFd};
    kMemory.fill(Succession::kSuccessorsPattern);
    test.tell(getpid());
    test.hear<bool>();
    test.tell(kMemory.holds(Succession::kSuccessorsPattern));
}

void keep_sockets_across_exec() {
    for (int fd = 0; fd < Peer::kChannelFd; ++fd) {
        struct stat status {};
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)) fcntl(fd, F_SETFD, 0);
    }
}

// With no fork handlers, which would close the sockets. An id of 0 is the kernel's choice.
long fork_as(pid_t id) {
    clone_args arguments{.exit_signal = SIGCHLD,
                         .set_tid = id != 0 ? reinterpret_cast<std::uint64_t>(&id) : 0,
                         .set_tid_size = id != 0 ? 1U : 0U};
    return syscall(SYS_clone3, &arguments, sizeof arguments);
}

[[noreturn]] void make_way(int /*signal*/ = 0) {
    if (plan.manner == Succession::Manner::exec) {
        if (plan.keeps_socket) keep_sockets_across_exec();
        execl("/proc/self/exe", "peer_roles", "--test-case=successor", "--minimal", nullptr);
        _exit(1);
    }
    const pid_t id = getpid();
    if (fork_as(0) != 0) _exit(0);
    long forked = 0;
    while ((forked = fork_as(id)) < 0 && errno == EEXIST) pause_for(kMoment / 10);
    if (forked == 0) act_as_successor();
    _exit(0);
}

bool is_service_thread_asleep() {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string id, name, state;
        std::ifstream(task.path() / "stat") >> id >> name >> state;
        if (name == "(dapple)") return state == "S";
    }
    return false;
}

TEST_CASE_FIXTURE(Role, "predecessor") {
    plan = test.hear<Succession>();
    map_memory();
    const Node node;
    const Region memory = node.enrol(kMemory);
    const Endpoint ep = connect_to_test(node);
    test.tell(memory.remote());
    test.hear<bool>();

    if (plan.moment == Succession::Moment::sending) ok(ep.send(memory));
    if (plan.moment == Succession::Moment::receiving) {
        // This thread must be the one to copy, since the service thread takes no signal.
        REQUIRE(eventually(is_service_thread_asleep));
        std::signal(SIGSYS, make_way);
        intercept_system_call(SYS_process_vm_readv, SECCOMP_RET_TRAP);
        ok(ep.receive(memory));
        FAIL("the send was not copied directly");
    }
    make_way();
}

TEST_CASE("successor") {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    map_memory();
    const Node node;
    node.enrol(kMemory);
    act_as_successor();
}

}  // namespace
}  // namespace dapple::test
