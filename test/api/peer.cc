#include "test/api/peer.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <string>

namespace dapple::test {
namespace {

std::string roles_program() {
    std::string self(PATH_MAX, '\0');
    REQUIRE(readlink("/proc/self/exe", self.data(), self.size()) > 0);
    return self.substr(0, self.rfind('/')) + "/peer_roles";
}

}  // namespace

void Channel::put(const void* data, std::size_t size) const {
    REQUIRE(send(fd, data, size, MSG_NOSIGNAL) == static_cast<ssize_t>(size));
}

void Channel::get(void* data, std::size_t size) const {
    REQUIRE(recv(fd, data, size, 0) == static_cast<ssize_t>(size));
}

Peer::Peer(const char* role) {
    std::string program = roles_program();
    std::string filter = std::string("--test-case=") + role;
    std::string quiet = "--minimal";
    char* arguments[] = {program.data(), filter.data(), quiet.data(), nullptr};

    const OnOtherHost visit;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    fd = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], kChannelFd);
    const int error = posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    REQUIRE(error == 0);
    // doctest succeeds when no case matches, so each role announces itself.
    REQUIRE(hear<pid_t>() == pid_);
}

Peer::~Peer() {
    if (pid_ > 0) {
        kill();
        waitpid(pid_, nullptr, 0);
    }
    close(fd);
}

Endpoint Peer::accept(const Node& node, const Endpoint& ep) const {
    const Listener listener = node.listen();
    tell(listener);
    ok(dat_cr_accept(listener.next_request(), ep.handle, 0, nullptr));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ok(dat_psp_free(listener.psp));
    return ep;
}

void Peer::stop() const {
    int status = 0;
    ::kill(pid_, SIGSTOP);
    REQUIRE(waitpid(pid_, &status, WUNTRACED) == pid_);
    REQUIRE(WIFSTOPPED(status));
}

void Peer::resume() const { ::kill(pid_, SIGCONT); }

void Peer::kill() const { ::kill(pid_, SIGKILL); }

bool Peer::succeeded() {
    int status = -1;
    if (!eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; })) return false;
    pid_ = -1;
    return status == 0;
}

Role::Role() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    test.tell(getpid());
}

Endpoint Role::connect_to_test(const Node& node, const DAT_EP_ATTR& attributes) const {
    const Endpoint ep = node.endpoint(attributes);
    ok(ep.connect(test.hear<Listener>()));
    ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    return ep;
}

}  // namespace dapple::test
