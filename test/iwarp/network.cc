#include "test/iwarp/network.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "test/iwarp/script.h"

namespace dapple::test {
namespace {

int open_this_namespace() { return open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC); }

}  // namespace

Network::Stay::Stay(int network) : home_(open_this_namespace()) {
    REQUIRE(setns(network, CLONE_NEWNET) == 0);
}

Network::Stay::~Stay() {
    if (setns(home_, CLONE_NEWNET) != 0) std::abort();
    close(home_);
}

Network::Network() {
    const int home = open_this_namespace();
    REQUIRE(unshare(CLONE_NEWNET) == 0);
    fd_ = open_this_namespace();
    REQUIRE(setns(home, CLONE_NEWNET) == 0);
    close(home);
    run("ip link set lo up");
}

Network::~Network() { close(fd_); }

std::string Network::run(const std::string& script) const {
    return inside([&] {
        INFO(script);
        const std::string command = "PATH=$PATH:/usr/sbin:/sbin; set -e; " + script;
        // NOLINTNEXTLINE(bugprone-command-processor): the scripts are this file's own.
        std::FILE* pipe = popen(command.c_str(), "re");
        REQUIRE(pipe != nullptr);
        std::string output(1 << 16, '\0');
        output.resize(std::fread(output.data(), 1, output.size(), pipe));
        REQUIRE(pclose(pipe) == 0);
        return output;
    });
}

void Network::add(const std::string& name, const std::string& address, const char* state) const {
    run("ip link add " + name + " type veth peer name " + name + "-end; ip link set " + name +
        "-end up; ip link set " + name + " " + state + "; ip address add " + address + " dev " +
        name);
}

std::unique_ptr<Node> Network::open_ia(const char* adapter, const char* interface) const {
    const Setting which("DAPPLE_ADAPTER", adapter);
    const Setting where("DAPPLE_TCP_INTERFACE", interface);
    return inside([] { return std::make_unique<Node>(); });
}

std::string Network::path() const {
    return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(fd_);
}

Hosts::Hosts() {
    here.run("ip link add wire type veth peer name wire netns " + there.path());
    for (const auto& [network, n] : {std::pair{&here, "1"}, std::pair{&there, "2"}}) {
        network->run(std::string("ip address add 10.79.0.") + n + "/24 dev wire;" +
                     "ip address add fd79::" + n + "/64 dev wire nodad; ip link set wire up");
    }
}

bool may_make_networks(const char* name) {
    static const bool allowed = [] {
        const Task attempt([] { return static_cast<DAT_RETURN>(unshare(CLONE_NEWNET)); });
        return attempt.result() == 0;
    }();
    if (!allowed) std::printf("SKIP %s: only root can make a network namespace\n", name);
    return allowed;
}

DAT_IA_ADDRESS_PTR address_of(const Node& node) {
    DAT_IA_ATTR attributes{};
    ok(dat_ia_query(node.ia, nullptr, DAT_IA_FIELD_IA_ADDRESS_PTR, &attributes, 0, nullptr));
    return attributes.ia_address_ptr;
}

void join(const Network& from, const Endpoint& active, const Network& to, const Node& node,
          const Endpoint& passive) {
    const Listener listener = to.inside([&] { return node.listen(); });
    ok(from.inside([&] {
        return dat_ep_connect(active.handle, address_of(node), listener.qualifier, kPatience, 0,
                              nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
    }));
    ok(dat_cr_accept(listener.next_request(), passive.handle, 0, nullptr));
    active.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    passive.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    ok(dat_psp_free(listener.psp));
}

void expect_long_message(Node& from, const Endpoint& sender, Node& to, const Endpoint& receiver) {
    const Region sink = to.region(100 * kKiB);
    ok(receiver.receive(sink, 1));
    ok(sender.send(from.region_with(7, sink.size), 2));
    expect_success(receiver.receives, 1);
    expect_success(sender.requests, 2);
    CHECK(sink.holds(7));
}

}  // namespace dapple::test
