#include <doctest/doctest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>

#include "verbs_adapter/ud_cm/simulation.h"

namespace dapple::verbs::ud_cm::simulation {
namespace {

using Events = std::vector<DAT_EVENT_NUMBER>;
using Data = std::vector<std::byte>;

constexpr auto kEstablished = DAT_CONNECTION_EVENT_ESTABLISHED;
constexpr auto kDisconnected = DAT_CONNECTION_EVENT_DISCONNECTED;
constexpr auto kRejected = DAT_CONNECTION_EVENT_PEER_REJECTED;
constexpr auto kRefused = DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
constexpr auto kAcceptFailed = DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;

Data number(unsigned value) { return {std::byte(value), std::byte(value >> 8)}; }

struct Two {
    explicit Two(const Timing& timing = kUsualTiming)
        : near(fabric.add_host(timing)), far(fabric.add_host(timing)) {
        far.listen();
    }

    Side& call(bool datagram = false) {
        Side& caller = near.call(far.station, number(1), datagram);
        fabric.run_for(1ms);
        return caller;
    }
    Side& accept() {
        Side& callee = far.accept(*far.take(), number(2));
        fabric.run_for(1ms);
        return callee;
    }

    void lose(Kind kind, unsigned times = UINT32_MAX) {
        fabric.drops = [kind, times](const Packet& packet) mutable {
            if (packet.message.kind != kind || times == 0) return false;
            --times;
            return true;
        };
    }
    // A copy of the first packet of that kind, which a test may change, reaches `host` now.
    void replay(Host& host, Kind kind, const std::function<void(Packet&)>& change = {}) {
        const auto is_it = [&](const Fabric::Sent& one) { return one.packet.message.kind == kind; };
        Packet packet = std::ranges::find_if(fabric.sent, is_it)->packet;
        if (change) change(packet);
        host.protocol.receive(packet);
        fabric.run_for(1ms);
    }

    void expect_all_forgotten() {
        fabric.run_until_idle();
        CHECK(near.protocol.link_count() == 0);
        CHECK(far.protocol.link_count() == 0);
    }

    Fabric fabric;
    Host& near;
    Host& far;
};

TEST_CASE_FIXTURE(Two, "a connection takes five packets, and an idle one none") {
    Side& caller = call();
    CHECK(far.requests.at(0)->peer_port() == caller.dialogue->local_port());
    CHECK(station_at(far.requests.at(0)->peer()).value().lid == near.station.lid);
    const Side& callee = accept();
    fabric.run_until_idle();
    CHECK(fabric.sent.size() == 3);
    CHECK(callee.data == number(1));
    CHECK(caller.data == number(2));

    caller.dialogue.reset();
    CHECK(near.protocol.is_closing());
    expect_all_forgotten();
    CHECK(callee.events == Events{kEstablished, kDisconnected});
    CHECK(fabric.sent.size() == 5);
}

TEST_CASE("each message is sent as often as its setting says, with waits that double") {
    constexpr Timing kTiming{{100ms, 4}, {30ms, 3}, {7ms, 5}, 1s};
    Two two(kTiming);
    const auto expect = [&](Kind kind, const Persistence& persistence) {
        two.fabric.run_until_idle();
        std::vector<Fabric::Sent> sent = two.fabric.sent;
        std::erase_if(sent, [&](const auto& one) { return one.packet.message.kind != kind; });
        REQUIRE(sent.size() == persistence.sends);
        Clock::duration wait = persistence.first_wait;
        for (std::size_t i = 1; i < sent.size(); ++i, wait *= 2) {
            CHECK(sent[i].packet.envelope.resends == i);
            CHECK(sent[i].time - sent[i - 1].time >= wait);
            CHECK(sent[i].time - sent[i - 1].time <= wait * 3 / 2);
        }
    };
    SUBCASE("request") {
        two.lose(Kind::request);
        const Side& caller = two.call();
        expect(Kind::request, kTiming.request);
        CHECK(caller.events == Events{DAT_CONNECTION_EVENT_UNREACHABLE});
    }
    SUBCASE("reply") {
        two.lose(Kind::ready);
        const Side& caller = two.call();
        const Side& callee = two.accept();
        expect(Kind::reply, kTiming.reply);
        CHECK(callee.events == Events{kAcceptFailed});
        CHECK(caller.events == Events{kEstablished, kDisconnected});
    }
    SUBCASE("disconnect") {
        two.lose(Kind::disconnected);
        two.call();
        two.accept().dialogue.reset();
        expect(Kind::disconnect, kTiming.disconnect);
    }
    two.expect_all_forgotten();
}

TEST_CASE_FIXTURE(Two,
                  "a reject is repeated for the time-wait, and the program is not asked again") {
    lose(Kind::reject, 3);
    const Side& caller = call();
    far.take()->reject(number(3));
    fabric.run_for(59s);
    CHECK(caller.events == Events{kRejected});
    CHECK(caller.data == number(3));
    CHECK(far.requests.empty());
    CHECK(far.protocol.link_count() == 1);
    fabric.run_for(2s);
    CHECK(far.protocol.link_count() == 0);
}

TEST_CASE_FIXTURE(Two, "a datagram exchange's ready is repeated after its caller has let go") {
    lose(Kind::ready, 3);
    const Side& caller = call(true);
    const Side& callee = accept();
    CHECK(caller.dialogue == nullptr);
    expect_all_forgotten();
    CHECK(callee.events == Events{kEstablished});
    CHECK(fabric.count(Kind::disconnect) == 0);
}

TEST_CASE_FIXTURE(Two, "a disconnect that overtakes the ready gives both events") {
    lose(Kind::ready);
    Side& caller = call();
    const Side& callee = accept();
    caller.dialogue.reset();
    expect_all_forgotten();
    CHECK(callee.events == Events{kEstablished, kDisconnected});
}

TEST_CASE_FIXTURE(Two, "a caller that is closing still answers a reply, since OFA DAPL waits") {
    Side& caller = call();
    accept();
    lose(Kind::disconnect);
    caller.dialogue.reset();
    replay(near, Kind::reply);
    CHECK(fabric.count(Kind::ready) == 2);
    CHECK(fabric.sent.back().packet.message.kind == Kind::disconnect);
}

TEST_CASE_FIXTURE(Two, "accepting a caller that has given up fails, even if its word was lost") {
    SUBCASE("heard") {}
    SUBCASE("lost") { lose(Kind::refusal, 2); }
    call().dialogue.reset();
    fabric.run_for(1ms);
    CHECK(far.requests.at(0)->is_withdrawn() == !fabric.drops);
    const Side& callee = accept();
    fabric.run_for(5s);
    CHECK(callee.events == Events{kAcceptFailed});
    expect_all_forgotten();
}

TEST_CASE_FIXTURE(Two, "a callee that gives up refuses its caller") {
    const Side& caller = call();
    SUBCASE("before it accepts") { far.take(); }
    SUBCASE("after") {
        lose(Kind::reply);
        accept().dialogue.reset();
    }
    fabric.run_for(1ms);
    CHECK(caller.events == Events{kRefused});
    expect_all_forgotten();
}

TEST_CASE_FIXTURE(Two, "a caller is patient for 250 ms with a port that nobody listens on") {
    SUBCASE("no listener") { far.listener.reset(); }
    SUBCASE("one that drops requests") {
        far.on_each_request = [&] { far.take(); };
    }
    const Side& early = call();
    fabric.run_for(200ms);
    const Side& late = call();
    CHECK(early.events.empty());
    fabric.run_for(60ms);
    CHECK(early.events == Events{kRefused});

    far.on_each_request = nullptr;
    if (!far.listener) far.listen();
    fabric.run_for(5s);
    CHECK(far.requests.size() == 1);
    accept();
    CHECK(late.events == Events{kEstablished});
}

TEST_CASE_FIXTURE(Two, "a port has one listener, and port 0 is any free one") {
    CHECK_THROWS_AS(far.protocol.listen(Host::kPort, far), Error);
    std::vector<std::unique_ptr<adapter::Listener>> listeners;
    std::set<std::uint16_t> ports{0, Host::kPort};
    for (int i = 0; i < 100; ++i) {
        listeners.push_back(far.protocol.listen(0, far));
        CHECK(ports.insert(listeners.back()->port()).second);
    }
}

TEST_CASE_FIXTURE(Two, "a peer that uses a port again makes a new request, and ends the old") {
    call();
    const Side& callee = accept();
    replay(far, Kind::request);
    CHECK(far.requests.empty());
    SUBCASE("from another queue pair") {
        replay(far, Kind::request, [](Packet& packet) { ++packet.message.sender.queue; });
    }
    SUBCASE("later") {
        fabric.run_for(3s);
        replay(far, Kind::request, [](Packet& packet) { packet.envelope.resends = 1; });
        CHECK(far.requests.empty());
        replay(far, Kind::request);
    }
    CHECK(far.requests.size() == 1);
    CHECK(callee.events == Events{kEstablished, kDisconnected});
}

TEST_CASE_FIXTURE(Two, "a second accept of one request is refused, and harms nothing") {
    const Side& caller = call();
    const Side& callee = accept();
    replay(near, Kind::reply, [](Packet& packet) { ++packet.envelope.source.id; });
    CHECK(fabric.sent.back().packet.message.kind == Kind::refusal);
    CHECK(caller.events == Events{kEstablished});
    CHECK(callee.events == Events{kEstablished});
}

// What the two programs do with a dialogue.
enum Fate : std::uint8_t { caller_ends, callee_ends, both_end, rejected, exchanged, fate_count };

void check_on_a_bad_wire(std::uint32_t seed) {
    constexpr unsigned kDialogues = 40;
    constexpr Timing kPatient{{50ms, 40}, {50ms, 40}, {50ms, 40}, 10'000h};
    Fabric fabric(seed, {.loss = 0.25, .copies = 0.3, .longest_delay = 400ms});
    const std::array hosts{&fabric.add_host(kPatient), &fabric.add_host(kPatient)};
    const auto soon = [&] { return fabric.random() % 1000 * 1ms; };

    std::vector<Side*> callers(kDialogues), callees(kDialogues);
    std::vector<unsigned> requests(kDialogues);
    for (Host* host : hosts) {
        host->listen();
        host->on_each_request = [&, host] {
            fabric.after(soon(), [&, host] {
                const auto request = host->take();
                const auto index = std::to_integer<unsigned>(request->message().data.at(0));
                ++requests[index];
                if (index % fate_count == rejected) return request->reject(number(index + 1));
                callees[index] = &host->accept(*request, number(index + 1));
            });
        };
    }
    for (unsigned i = 0; i < kDialogues; ++i) {
        callers[i] =
            &hosts[i % 2]->call(hosts[1 - i % 2]->station, number(i), i % fate_count == exchanged);
    }

    // Each ends its connection soon after it has it, whether or not the peer has it yet.
    std::set<const Side*> enders;
    const auto end_if_connected = [&](Side* side) {
        if (side == nullptr || side->events != Events{kEstablished}) return;
        enders.insert(side);
        side->dialogue.reset();
    };
    for (auto step = 100ms; step < 10'000h; step += step / 8) {
        fabric.run_for(step);
        for (unsigned i = 0; i < kDialogues; ++i) {
            const unsigned fate = i % fate_count;
            if (fate == caller_ends || fate == both_end) end_if_connected(callers[i]);
            if (fate == callee_ends || fate == both_end) end_if_connected(callees[i]);
        }
    }
    fabric.run_until_idle();

    for (unsigned i = 0; i < kDialogues; ++i) {
        INFO("seed ", seed, ", dialogue ", i);
        REQUIRE(requests[i] == 1);
        REQUIRE(callers[i]->data == number(i + 1));
        if (i % fate_count == rejected) {
            REQUIRE(callers[i]->events == Events{kRejected});
            continue;
        }
        for (const Side* side : {callers[i], callees[i]}) {
            const bool hears_end = i % fate_count != exchanged && !enders.contains(side);
            REQUIRE(side->events ==
                    (hears_end ? Events{kEstablished, kDisconnected} : Events{kEstablished}));
        }
    }
    for (const Host* host : hosts) REQUIRE(host->protocol.link_count() == 0);
}

TEST_CASE("with loss, copies and reordering, each program hears of each step once, in order") {
    const char* given = std::getenv("DAT_TEST_SEED");
    const std::uint32_t first = given != nullptr ? std::strtoul(given, nullptr, 10) : 1;
    for (std::uint32_t seed = first; seed < first + 40; ++seed) check_on_a_bad_wire(seed);
}

// docs/ud.md has the table that this prints. Its times are simulated.
TEST_CASE("storm: 4,096 requests at one listener all connect") {
    static constexpr std::size_t kCallers = 4096;
    const auto storm = [](const Conditions& conditions) {
        Fabric fabric(1, conditions);
        Host& listener = fabric.add_host();
        listener.listen();
        listener.on_each_request = [&] { listener.accept(*listener.take()); };
        std::vector<const Side*> callers;
        while (callers.size() < kCallers)
            callers.push_back(&fabric.add_host().call(listener.station));

        const auto is_up = [](const Side& side) { return side.events == Events{kEstablished}; };
        while (listener.sides.size() < kCallers || !std::ranges::all_of(listener.sides, is_up)) {
            REQUIRE(fabric.now() < Deadline(2min));
            fabric.run_for(100ms);
        }
        CHECK(listener.sides.size() == kCallers);
        CHECK(std::ranges::all_of(callers, [&](const Side* side) { return is_up(*side); }));
        CHECK(fabric.overruns >= kCallers / 2);

        unsigned most_resends = 0;
        for (const Fabric::Sent& one : fabric.sent) {
            if (one.packet.message.kind != Kind::request) continue;
            most_resends = std::max<unsigned>(most_resends, one.packet.envelope.resends);
        }
        const std::chrono::duration<double> took = fabric.now().time_since_epoch();
        std::printf("| %zu | %ld us | %.0f %% | %.1f s | %.2f | %u |\n", conditions.queue_depth,
                    conditions.service_time / 1us, 100 * conditions.loss, took.count(),
                    static_cast<double>(fabric.count(Kind::request)) / kCallers, most_resends + 1);
    };
    storm({.service_time = 20us});
    storm({.service_time = 500us});
    storm({.loss = 0.05, .service_time = 500us});
    storm({.queue_depth = 32, .service_time = 500us});
}

}  // namespace
}  // namespace dapple::verbs::ud_cm::simulation
