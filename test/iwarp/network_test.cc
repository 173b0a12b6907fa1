// What needs networks of its own, or a long wait. The first case starts the waits, and the last
// sees them out, so that the others run meanwhile.

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "test/iwarp/network.h"
#include "test/iwarp/script.h"

namespace dapple::test {
namespace {

std::string text_of(const sockaddr* address) {
    char text[INET6_ADDRSTRLEN] = "";
    const void* bytes = &reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
    if (address->sa_family == AF_INET6) {
        bytes = &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
    }
    inet_ntop(address->sa_family, bytes, text, sizeof text);
    return text;
}

std::string chosen_address(const Network& network, const char* interface = "") {
    return text_of(address_of(*network.open_ia("dapple-tcp", interface)));
}

// How many ends of TCP connections it has.
int tcp_ends(const Network& network) {
    return std::stoi(network.run("ss -Htn state established | wc -l"));
}

// ---- The start of the long waits ----

// Notes when a script next hears something.
struct Vigil {
    explicit Vigil(const Listener& listener) : script(listener) {}

    void begin() {
        watch = std::make_unique<Task>([this] {
            script.is_silent_for(kPatience);
            return static_cast<DAT_RETURN>((now_us() - start) / 1000);
        });
    }

    const std::uint64_t start = now_us();
    Script script;
    std::unique_ptr<Task> watch;  // its result is in milliseconds
};

struct LongWaits {
    LongWaits() {
        halting.script.put("MPA ID");
        const Octets terms = mpa::depths(4, 4, mpa::kPeerToPeer | mpa::kByWrite);
        unready.put(mpa::request(2, mpa::enhanced, terms));
        ok(dat_cr_accept(listener.next_request(), ep.handle, 0, nullptr));
        unready.expect(mpa::reply(2, mpa::enhanced, terms));
        ep.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        for (Vigil* vigil : {&silent, &halting}) vigil->begin();
    }

    Node node;
    const Listener listener = node.listen();
    const Endpoint ep = node.endpoint();
    Vigil silent{listener};
    Vigil halting{listener};
    const Script unready{listener};
};

std::unique_ptr<LongWaits> long_waits;

TEST_CASE("patience: callers that stall hold up no other") {
    long_waits = std::make_unique<LongWaits>();
    Node other;
    const Endpoint active = other.endpoint();
    const Endpoint passive = long_waits->node.endpoint();
    ok(active.connect(long_waits->listener));
    ok(dat_cr_accept(long_waits->listener.next_request(), passive.handle, 0, nullptr));
    active.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    expect_long_message(other, active, long_waits->node, passive);
    CHECK_FALSE(long_waits->silent.watch->finished());
}

// ---- Addresses ----

NETWORK_CASE(
    "address: the default route's, or else the first plain interface's, or IPv6, or loopback") {
    const Network network;
    CHECK(chosen_address(network) == "127.0.0.1");

    network.run("ip link add br0 up type bridge; ip address add 10.79.1.1/24 dev br0");
    network.add("asleep", "10.79.2.1/24", "down");
    CHECK(chosen_address(network) == "127.0.0.1");
    network.add("six", "fd79::1/64 nodad");
    CHECK(chosen_address(network) == "fd79::1");

    network.add("first", "10.79.4.1/24");
    network.add("second", "10.79.3.1/24");
    CHECK(chosen_address(network) == "10.79.4.1");

    network.run("ip route add default via 10.79.3.2 metric 20");
    CHECK(chosen_address(network) == "10.79.3.1");
    network.run("ip route add default via 10.79.4.2 metric 30");
    CHECK(chosen_address(network) == "10.79.3.1");
    network.run("ip route add default via 10.79.1.2 metric 10");
    CHECK(chosen_address(network) == "10.79.1.1");
}

NETWORK_CASE("address: DAPPLE_TCP_INTERFACE takes a name or an address that is there") {
    const Network network;
    network.add("first", "10.79.1.1/24");
    network.add("second", "10.79.2.1/24");
    network.add("six", "fd79:6::1/64 nodad");
    network.add("asleep", "10.79.3.1/24", "down");
    network.run(
        "ip address add 10.79.2.9/24 dev second; ip address add fd79::1/64 dev second nodad");
    CHECK(chosen_address(network, "second") == "10.79.2.1");
    CHECK(chosen_address(network, "10.79.2.9") == "10.79.2.9");
    CHECK(chosen_address(network, "fd79:0::1") == "fd79::1");
    CHECK(chosen_address(network, "six") == "fd79:6::1");
    CHECK(chosen_address(network, "lo") == "127.0.0.1");

    for (const std::string bad : {"absent", "asleep", "10.79.2.2", "0.0.0.0"}) {
        const Setting setting("DAPPLE_TCP_INTERFACE", bad);
        const std::string complaint = complaints_of([&] {
            DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
            DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
            fails(network.inside([&] { return dat_ia_open(device().name, 8, &async, &ia); }),
                  DAT_INVALID_ADDRESS);
        });
        INFO(complaint);
        CHECK(complaint.find("DAPPLE_TCP_INTERFACE is \"" + bad) != std::string::npos);
        CHECK(complaint.find("\"second\"") != std::string::npos);
    }
}

NETWORK_CASE("address: a listener is everywhere, or else on the chosen interface and on loopback") {
    const Network network;
    network.add("first", "10.79.1.1/24");
    network.add("six", "fd79::1/64 nodad");
    const auto listening = [&](const char* adapter, const char* interface) {
        const auto node = network.open_ia(adapter, interface);
        network.inside([&] { node->listen(); });
        return network.run("ss -Hltun | awk '{print $5}' | sed 's/:[0-9]*$//' | LC_ALL=C sort");
    };
    CHECK(listening("dapple-tcp", "") == "0.0.0.0\n[::]\n");
    CHECK(listening("dapple", "") == "0.0.0.0\n[::]\n");
    CHECK(listening("dapple", "first") == "10.79.1.1\n127.0.0.1\n");
    CHECK(listening("dapple-tcp", "six") == "127.0.0.1\n[fd79::1]\n");
    CHECK(listening("dapple-tcp", "lo") == "127.0.0.1\n");
}

NETWORK_CASE("IPv6 carries traffic between hosts when it is chosen") {
    const Hosts hosts;
    const auto near = hosts.here.open_ia("dapple-tcp", "fd79::1");
    const auto far = hosts.there.open_ia("dapple-tcp", "fd79::2");
    const Endpoint active = near->endpoint();
    const Endpoint passive = far->endpoint();
    join(hosts.here, active, hosts.there, *far, passive);
    CHECK(text_of(passive.query().remote_ia_address_ptr) == "fd79::1");
    expect_long_message(*near, active, *far, passive);
    expect_long_message(*far, passive, *near, active);
}

NETWORK_CASE("an address with no route is unreachable") {
    const Hosts hosts;
    const Network island;
    const auto near = island.open_ia("dapple-tcp");
    const auto far = hosts.there.open_ia("dapple-tcp");
    const Listener listener = hosts.there.inside([&] { return far->listen(); });
    const Endpoint ep = near->endpoint();
    ok(island.inside([&] { return ep.connect(listener); }));
    ep.expect(DAT_CONNECTION_EVENT_UNREACHABLE);
}

NETWORK_CASE("a port that an endpoint connected from is still free for a listener") {
    const Network network;
    network.inside([] {
        const Pair pair;
        const DAT_CONN_QUAL port = pair.client.query().local_port_qual;
        DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
        ok(dat_psp_create(pair.near.ia, port, pair.near.evd(DAT_EVD_CR_FLAG), DAT_PSP_CONSUMER_FLAG,
                          &psp));
    });
}

NETWORK_CASE("a caller that is given the port that it calls still finds a late listener") {
    const Network network;
    // The kernel tries the even port first.
    network.run("echo 40000 40001 >/proc/sys/net/ipv4/ip_local_port_range");
    network.inside([] {
        Nodes nodes;
        Listener listener = nodes.far.vacant_listener();
        listener.qualifier = 40000;
        const Endpoint active = nodes.near.endpoint();
        const Endpoint passive = nodes.far.endpoint();
        ok(active.connect(listener));
        ok(dat_psp_create(nodes.far.ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                          &listener.psp));
        ok(dat_cr_accept(listener.next_request(), passive.handle, 0, nullptr));
        active.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    });
}

NETWORK_CASE("an ordinary user can connect, and is told when a port of its range is closed to it") {
    const Network network;
    network.add("first", "10.79.1.1/24");
    network.run("echo 2000 >/proc/sys/net/ipv4/ip_unprivileged_port_start");
    const Setting setting("DAPPLE_TCP_INTERFACE", "");
    network.inside([] {
        // Root's capabilities go with its effective user ID.
        const struct Nobody {
            ~Nobody() { CHECK(seteuid(0) == 0); }
        } nobody;
        REQUIRE(seteuid(65534) == 0);
        Pair pair;
        CHECK(text_of(&pair.far.address) == "10.79.1.1");
        pair.expect_traffic(pair.client, pair.server);

        const Setting range("DAPPLE_TCP_PORTS", "1900-1999");
        const Node confined;
        const DAT_EVD_HANDLE evd = confined.evd(DAT_EVD_CR_FLAG);
        const std::string complaint = complaints_of([&] {
            DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
            fails(dat_psp_create(confined.ia, 1999, evd, DAT_PSP_CONSUMER_FLAG, &psp),
                  DAT_CONN_QUAL_UNAVAILABLE);
        });
        CHECK(complaint.find("port 1999 is closed to this user") != std::string::npos);
    });
}

// ---- The IA `dapple` ----

NETWORK_CASE("dapple: a local peer on shared memory and a remote one share an EVD and an LMR") {
    for (const bool hub_connects : {false, true}) {
        const Hosts hosts;
        const auto hub = hosts.here.open_ia("dapple");
        const DAT_EVD_HANDLE evd =
            hub->evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_RMR_BIND_FLAG);
        const Region memory = hub->region(2 * kMiB);
        struct Spoke {
            const Network& network;
            std::unique_ptr<Node> node = network.open_ia("dapple");
            Endpoint ep = node->endpoint();
            Endpoint at_hub{};
        } spokes[] = {{hosts.here}, {hosts.there}};

        for (Spoke& spoke : spokes) {
            spoke.at_hub = hub->endpoint_on(evd);
            hub_connects ? join(hosts.here, spoke.at_hub, spoke.network, *spoke.node, spoke.ep)
                         : join(spoke.network, spoke.ep, hosts.here, *hub, spoke.at_hub);
        }
        // The local connection would have both its ends here.
        CHECK(tcp_ends(hosts.here) == 1);
        CHECK(tcp_ends(hosts.there) == 1);

        // Each writes its half of the LMR, adds to the same word, and then says so.
        const Region word = memory.part(0, 8);
        const auto half = [&](int i) { return memory.part(i * kMiB + 64, kMiB - 64); };
        constexpr int kAdds = 50;
        for (int i = 0; i < 2; ++i) {
            Spoke& spoke = spokes[i];
            const Region old = spoke.node->region(8);
            ok(spoke.at_hub.receive(memory.part(8 + 8 * i, 8), i));
            ok(spoke.ep.write(spoke.node->region_with(1 + i, half(i).size), half(i).remote()));
            for (int n = 0; n < kAdds; ++n) ok(spoke.ep.fetch_add(old, word.remote(), 1));
            ok(spoke.ep.send(old, 0, DAT_COMPLETION_BARRIER_FENCE_FLAG));
        }
        unsigned heard = 0;
        for (int n = 0; n < 2; ++n) {
            const DAT_EVENT event = expect_event(evd, DAT_DTO_COMPLETION_EVENT);
            const Completion& completion = event.event_data.dto_completion_event_data;
            CHECK(completion.status == DAT_DTO_SUCCESS);
            heard |= 1U << completion.user_cookie.as_64;
        }
        CHECK(heard == 3);
        CHECK(word.word() == 2 * kAdds);

        // Each then reads what the other wrote.
        for (int i = 0; i < 2; ++i) {
            for (int n = 0; n < kAdds + 2; ++n) expect_success(spokes[i].ep.requests, 0);
            const Region copy = spokes[i].node->region(half(i).size);
            ok(spokes[i].ep.read(copy, half(1 - i).remote(), 1));
            expect_success(spokes[i].ep.requests, 1);
            CHECK(copy.holds(2 - i));
        }

        // A thread that sleeps on the EVD is woken by either.
        for (Spoke& spoke : spokes) {
            ok(spoke.at_hub.receive(word, 5));
            const Waiter waiter(evd);
            ok(spoke.ep.send(spoke.node->region(8)));
            ok(waiter.task.result());
            CHECK(waiter.event.event_data.dto_completion_event_data.ep_handle ==
                  spoke.at_hub.handle);
        }
    }
}

NETWORK_CASE("dapple: a local peer that is only on TCP is reached over TCP, each way") {
    const Network network;
    network.add("first", "10.79.1.1/24");
    const auto both = network.open_ia("dapple");
    const auto tcp = network.open_ia("dapple-tcp");
    for (const auto& [from, to] : {std::pair{&*both, &*tcp}, std::pair{&*tcp, &*both}}) {
        const Endpoint active = from->endpoint();
        const Endpoint passive = to->endpoint();
        join(network, active, network, *to, passive);
        expect_long_message(*from, active, *to, passive);
    }
    CHECK(tcp_ends(network) == 4);
}

// ---- Peers that vanish ----

NETWORK_CASE("a vanished peer breaks the connection in time, and one that is only slow does not") {
    constexpr DAT_TIMEOUT kLimit = 4 * kSecond;
    const Setting setting("DAPPLE_TCP_TIMEOUT", "4");
    const Hosts hosts;
    const auto near = hosts.here.open_ia("dapple-tcp");
    const auto far = hosts.there.open_ia("dapple-tcp");
    const DAT_EVD_HANDLE events = near->evd(DAT_EVD_CONNECTION_FLAG);
    const DAT_EVD_HANDLE transfers = near->evd(DAT_EVD_DTO_FLAG);

    // The last two have peers that know nothing of credits, and so can close a window.
    enum Kind : std::uint8_t { idle, sending, held_back, blocked, flooded, kinds };
    const Listener listener = hosts.here.inside([&] { return near->listen(); });
    Endpoint ours[kinds];
    std::vector<Script> scripts;
    for (int kind = 0; kind < kinds; ++kind) {
        ours[kind] = {DAT_HANDLE_NULL, transfers, transfers, events};
        ok(dat_ep_create(near->ia, near->pz, transfers, transfers, events, nullptr,
                         &ours[kind].handle));
        if (kind < blocked) {
            join(hosts.here, ours[kind], hosts.there, *far, far->endpoint());
            continue;
        }
        scripts.push_back(hosts.there.inside([&] { return Script(listener); }));
        scripts.back().put(mpa::request(1));
        ok(dat_cr_accept(listener.next_request(), ours[kind].handle, 0, nullptr));
        ours[kind].expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    }
    // No receive is ever posted, and no script reads.
    const Region flood = near->region(32 * kMiB);
    ok(ours[held_back].send(flood));
    ok(ours[blocked].send(flood));
    for (int n = 1; n <= 18; ++n) scripts.back().put_frame(rdmap::send(n, Octets(60'000, 'x')));
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    fails(dat_evd_wait(events, kLimit + kSecond / 2, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
    expect_no_event(transfers);

    // Before Linux 6.15, nothing keeps the probes of a closed window from slowing down.
    const bool probes_often = access("/proc/sys/net/ipv4/tcp_rto_max_ms", F_OK) == 0;
    hosts.there.run("ip address flush dev wire");
    const std::uint64_t start = now_us();
    ok(ours[sending].send(flood.part(0, 100)));
    for (int n = 0; n < kinds; ++n) {
        event = next_event(events);
        int kind = 0;
        while (ours[kind].handle != event.event_data.connect_event_data.ep_handle) ++kind;
        INFO("kind ", kind);
        CHECK(event.event_number == DAT_CONNECTION_EVENT_BROKEN);
        if (kind != blocked || probes_often) CHECK(now_us() - start <= kLimit);
    }
}

// ---- The end of the long waits ----

TEST_CASE("patience: a caller has 10 s to send its request, and any time for its ready signal") {
    const auto waits = long_waits ? std::move(long_waits) : std::make_unique<LongWaits>();
    for (const Vigil* vigil : {&waits->silent, &waits->halting}) {
        CHECK(vigil->watch->result() >= 10'000);
        CHECK(vigil->watch->result() < 12'000);
    }
    CHECK(waits->silent.script.ends());
    CHECK(waits->halting.script.ends());
    expect_no_event(waits->listener.evd);

    pause_for(kSecond / 4);
    const Region message = waits->node.region_with(1, 8);
    ok(waits->ep.send(message));
    CHECK(waits->unready.is_silent_for(kMoment));
    waits->unready.put_frame(rdmap::write({}, ""));
    waits->unready.expect_frame(rdmap::send(1, contents(message)));
    expect_no_event(waits->ep.connections);
}

}  // namespace
}  // namespace dapple::test
