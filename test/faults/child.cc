#include "test/faults/child.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace dapple::test {
namespace {

// Only a namespace's later children are in it. This returns in the first.
void enter_pid_namespace() {
    REQUIRE(unshare(CLONE_NEWPID) == 0);
    const pid_t inner = fork();
    if (inner == 0) return;
    int status = -1;
    waitpid(inner, &status, 0);
    _exit(status == 0 ? 0 : 1);
}

}  // namespace

// doctest counts a child's failures where nobody looks, so bodies use only checks that throw.
Child::Child(const std::function<void(const Channel&)>& body, Pids pids) {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    std::fflush(stdout);
    pid_ = fork();
    REQUIRE(pid_ >= 0);
    fd = ends[pid_ == 0 ? 1 : 0];
    close(ends[pid_ == 0 ? 0 : 1]);
    if (pid_ != 0) return;

    int status = 0;
    try {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (pids == Pids::own_namespace) enter_pid_namespace();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body(*this);
    } catch (...) {
        status = 1;
    }
    std::fflush(stdout);
    _exit(status);
}

Child::~Child() {
    kill();
    close(fd);
}

void Child::stop() const {
    ::kill(pid_, SIGSTOP);
    REQUIRE(waitpid(pid_, nullptr, WUNTRACED) == pid_);
}

void Child::kill() {
    if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
    pid_ = -1;
}

void Child::resume() const { ::kill(pid_, SIGCONT); }

bool Child::succeeded() {
    int status = -1;
    if (!eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; })) return false;
    pid_ = -1;
    return status == 0;
}

Endpoint accept_from(const Channel& other, const Node& node) {
    const Listener listener = node.listen();
    const Endpoint ep = node.endpoint();
    other.tell(listener);
    ok(dat_cr_accept(listener.next_request(), ep.handle, 0, nullptr));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    return ep;
}

Endpoint connect_to(const Channel& other, const Node& node) {
    const Endpoint ep = node.endpoint();
    ok(ep.connect(other.hear<Listener>()));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    return ep;
}

Endpoint datagram_endpoint(const Node& node) {
    DAT_EP_ATTR attributes = endpoint_attributes();
    attributes.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
    attributes.max_message_size = 4 * kKiB;
    attributes.max_rdma_size = 0;
    return node.endpoint(attributes);
}

void accept_datagrams(const Listener& listener, const Endpoint& ep) {
    const DAT_EVENT request = expect_event(listener.evd, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
    ok(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, ep.handle, 0, nullptr));
}

DAT_IB_ADDR_HANDLE expect_way(const Endpoint& ep) {
    return extension_of(expect_event(ep.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED))
        .remote_ah;
}

DAT_RETURN send_datagram(const Endpoint& ep, const Region& source, DAT_IB_ADDR_HANDLE way) {
    DAT_LMR_TRIPLET segment = source.local();
    return dat_ib_post_send_ud(ep.handle, 1, &segment, &way, cookie(0), kNoFlags);
}

bool skips(bool lacking, const char* reason) {
    const doctest::ContextOptions& options = *doctest::getContextOptions();
    if (lacking) std::printf("SKIP %s: %s\n", options.currentTest->m_name, reason);
    return lacking;
}

bool lacks_root() { return skips(geteuid() != 0, "only root can become another user"); }

bool lacks_pid_namespaces() {
    const auto probe = [](const Channel&) { _exit(unshare(CLONE_NEWPID) == 0 ? 0 : 1); };
    return skips(!Child(probe).succeeded(), "no PID namespace is to be had");
}

}  // namespace dapple::test
