// The finder, against an SA that follows a script. simulation_test.py uses OpenSM's.
#include "topology/path_finder.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <fstream>
#include <thread>

#include "test/surroundings.h"
#include "topology/cache.h"
#include "topology/inventory.h"
#include "topology/sample_fabrics.h"
#include "topology/scratch.h"

namespace dapple::topology {
namespace {

using namespace std::chrono_literals;

constexpr auto kAskSa = PathFinder::OnMiss::ask_sa;
constexpr Guid kHere = 0xa1;
constexpr Guid kCached = 0xa2;
constexpr Guid kUncached = 0xa3;

// Offsets in a datagram.
constexpr std::size_t kMethod = 3;
constexpr std::size_t kSaStatus = 4;
constexpr std::size_t kStatus = 5;
constexpr std::size_t kTransaction = 8;
constexpr std::size_t kRecord = 56;

Mad answer(Mad mad, std::uint8_t dlid = 7) {
    mad[kMethod] = 0x81;
    mad[kTransaction] = 0x5a;  // as the kernel would
    mad[kRecord + 41] = dlid;
    mad[kRecord + 43] = 1;     // SLID
    mad[kRecord + 50] = 0x80;  // P_Key
    mad[kRecord + 53] = 3;     // SL
    mad[kRecord + 54] = 0x84;  // exactly 2048
    mad[kRecord + 55] = 0x8c;  // exactly 56 Gb/s
    mad[kRecord + 56] = 0x92;  // exactly 18
    return mad;
}

Mad with(Mad mad, std::size_t offset, std::uint8_t value) {
    mad.at(offset) = value;
    return mad;
}

// Gives the datagrams that follow a request.
using Script = std::function<std::vector<Mad>(const Mad&)>;

class ScriptedChannel : public SaChannel {
public:
    explicit ScriptedChannel(Script script) : script_(std::move(script)) {}

    void send(const Mad& request, Deadline /*deadline*/) override {
        for (const Mad& reply : script_(request)) replies_.push_back(reply);
    }

    std::optional<Mad> receive(Deadline deadline) override {
        if (replies_.empty()) {
            std::this_thread::sleep_until(deadline);
            return std::nullopt;
        }
        const Mad reply = replies_.front();
        replies_.pop_front();
        return reply;
    }

private:
    Script script_;
    std::deque<Mad> replies_;
};

struct Rig {
    Rig() { write_pair_cache(cache, {kHere, 1}, {kCached, 2}, 1024); }

    PathFinder finder_with(const Script& script, SaPatience patience = {100ms, 3, 1h}) {
        const Script counted = [this, script](const Mad& request) {
            ++requests;
            return script(request);
        };
        return PathFinder(cache, patience,
                          [counted](Guid) { return std::make_unique<ScriptedChannel>(counted); });
    }

    std::ptrdiff_t warning_count() const { return std::ranges::count(warnings.text(), '\n'); }

    ScratchFolder folder;
    std::string cache = folder / "cache";
    test::Complaints warnings;
    std::atomic<unsigned> requests = 0;
};

std::vector<Mad> helpful(const Mad& request) { return {answer(request)}; }
std::vector<Mad> silent(const Mad& /*request*/) { return {}; }

TEST_CASE_FIXTURE(Rig, "the cache answers first, and the SA only if allowed and only once") {
    PathFinder finder = finder_with(helpful);
    CHECK(finder.find(kHere, kCached, kAskSa).value().mtu_bytes == 1024);
    CHECK_FALSE(finder.find(kHere, kUncached));
    CHECK(requests == 0);

    const Path expected{.slid = 1,
                        .dlid = 7,
                        .mtu_bytes = 2048,
                        .rate_mbps = 56'000,
                        .mtu_code = 4,
                        .rate_code = 12,
                        .packet_lifetime = 18,
                        .service_level = 3,
                        .pkey = 0x8000,
                        .from_sa = true};
    CHECK(finder.find(kHere, kUncached, kAskSa) == expected);
    CHECK(finder.find(kHere, kUncached, kAskSa) == expected);
    CHECK(requests == 1);
    CHECK(finder.counters().hits == 2);
    CHECK(finder.counters().misses == 2);
    CHECK(finder.counters().sa_queries == 1);
    CHECK(warning_count() == 0);
}

TEST_CASE_FIXTURE(Rig, "a record marked wrong is not given again") {
    PathFinder finder = finder_with(helpful);
    finder.mark_wrong(kHere, kCached);
    CHECK_FALSE(finder.find(kHere, kCached));
    CHECK(finder.find(kHere, kHere));
    CHECK(finder.find(kHere, kCached, kAskSa).value().from_sa);
    finder.mark_wrong(kHere, kCached);
    CHECK_FALSE(finder.find(kHere, kCached));
    CHECK(finder.counters().fallbacks == 2);
}

TEST_CASE_FIXTURE(Rig, "a bad cache gives one warning and no paths") {
    SUBCASE("missing") { std::filesystem::remove(cache); }
    SUBCASE("damaged") { std::filesystem::resize_file(cache, 100); }
    PathFinder finder(cache);
    CHECK_FALSE(finder.has_cache());
    CHECK_FALSE(finder.find(kHere, kCached));
    CHECK_FALSE(finder.find(kCached, kHere));
    CHECK(warning_count() == 1);
    CHECK(warnings.text().find(cache) != std::string::npos);
}

TEST_CASE_FIXTURE(Rig, "a port's path to itself has the cache's MTU") {
    write_pair_cache(cache, {kHere}, {kHere}, 512);
    CHECK(PathFinder(cache).has_cache());
    CHECK(PathFinder(cache).find(kHere, kHere).value().mtu_bytes == 512);
}

TEST_CASE_FIXTURE(Rig, "only the reply to the query is believed") {
    PathFinder finder = finder_with([](const Mad& request) {
        const Mad wrong = answer(request, 66);
        return std::vector{with(wrong, kTransaction + 7, 0), with(wrong, kTransaction + 7, 2),
                           with(wrong, kMethod, 0x06), request, answer(request)};
    });
    CHECK(finder.find(kHere, kUncached, kAskSa).value().dlid == 7);
}

TEST_CASE_FIXTURE(Rig, "a query is sent again") {
    Script script;
    Mad first{};
    SUBCASE("after a loss") {
        script = [&](const Mad& mad) { return requests == 1 ? silent(mad) : helpful(mad); };
    }
    SUBCASE("after 'busy'") {
        script = [&](const Mad& mad) {
            return std::vector{with(answer(mad, requests == 1 ? 66 : 7), kStatus, requests == 1)};
        };
    }
    SUBCASE("and a late reply to the first still counts") {
        script = [&](const Mad& mad) {
            return requests == 1 ? silent(first = mad) : helpful(first);
        };
    }
    CHECK(finder_with(script).find(kHere, kUncached, kAskSa).value().dlid == 7);
    CHECK(requests == 2);
}

TEST_CASE_FIXTURE(Rig, "'no such path' is remembered for that path alone") {
    PathFinder finder = finder_with(
        [](const Mad& request) { return std::vector{with(answer(request), kSaStatus, 3)}; });
    CHECK_FALSE(finder.find(kHere, kUncached, kAskSa));
    CHECK_FALSE(finder.find(kHere, kUncached, kAskSa));
    CHECK(requests == 1);
    CHECK_FALSE(finder.find(Gid{.guid = kHere}, Gid{0xfec0ULL << 48, kCached}, kAskSa));
    CHECK(requests == 2);
    CHECK(finder.find(kHere, kCached));
    CHECK(warning_count() == 0);
}

TEST_CASE_FIXTURE(Rig, "an SA that fails is reported once and then left alone") {
    Script script = silent;
    SUBCASE("silent") {}
    SUBCASE("refusing") {
        script = [](const Mad& mad) { return std::vector{with(answer(mad), kSaStatus, 7)}; };
    }
    SUBCASE("answering for another port") {
        script = [](const Mad& mad) { return std::vector{with(answer(mad), kRecord + 23, 0xee)}; };
    }
    PathFinder finder = finder_with(script);
    CHECK_FALSE(finder.find(kHere, kUncached, kAskSa));
    const unsigned sent = requests;
    CHECK((sent >= 1 && sent <= 3));
    CHECK_FALSE(finder.find(kHere, kUncached + 1, kAskSa));
    CHECK(requests == sent);
    CHECK(warning_count() == 1);
}

TEST_CASE_FIXTURE(Rig, "threads share one query, and lookups go on while it is out") {
    std::atomic<bool> may_answer = false;
    PathFinder finder = finder_with(
        [&](const Mad& request) {
            may_answer.wait(false);
            return helpful(request);
        },
        {.timeout = 20s});
    std::atomic<unsigned> found = 0;
    {
        std::vector<std::jthread> threads(4);
        for (std::jthread& thread : threads) {
            thread = std::jthread([&] { found += finder.find(kHere, kUncached, kAskSa) ? 1 : 0; });
        }
        while (finder.counters().misses < threads.size()) std::this_thread::yield();
        CHECK(finder.find(kHere, kCached));
        may_answer = true;
        may_answer.notify_all();
    }
    CHECK(found == 4);
    CHECK(requests == 1);
}

TEST_CASE("the inventory finds a port's adapter and number") {
    const ScratchFolder sysfs;
    const auto put = [&](const std::string& name, const char* text) {
        std::filesystem::create_directories(std::filesystem::path(sysfs / name).parent_path());
        std::ofstream(sysfs / name) << text << '\n';
    };
    put("mlx5_2/node_guid", "0002:c903:00a1:b2c0");
    put("mlx5_2/ports/1/gids/0", "0000:0000:0000:0000:0000:0000:0000:0000");
    put("mlx5_2/ports/2/gids/0", "fe80:0000:0000:0000:0002:c903:00a1:b2c2");
    put("mlx5_2/ports/2/lid", "0x1a");
    put("mlx5_2/ports/2/state", "4: ACTIVE");
    put("mlx5_2/ports/2/link_layer", "InfiniBand");
    put("mlx5_10/ports/1/link_layer", "Ethernet");

    const std::vector<LocalPort> all = local_ports(sysfs.path());
    REQUIRE(all.size() == 3);
    CHECK((all[2].device == "mlx5_10" && !all[2].infiniband && !all[2].active));

    const LocalPort port = find_local_port(0x0002c90300a1b2c2, sysfs.path()).value();
    CHECK((port.device == "mlx5_2" && port.number == 2 && port.lid == 26));
    CHECK((port.adapter_guid == 0x0002c90300a1b2c0 && port.active && port.infiniband));
    CHECK_FALSE(find_local_port(0, sysfs.path()));
    CHECK(local_ports(sysfs / "absent").empty());
}

TEST_CASE("a GUID has two spellings") {
    CHECK(parse_guid("0x2c90300a1b2c1") == 0x0002c90300a1b2c1);
    CHECK(parse_guid("0002:C903:00a1:b2c1") == 0x0002c90300a1b2c1);
    CHECK(guid_text(0x2c9) == "0x00000000000002c9");
    for (const char* text : {"", "0x", "12", "ib0", "0x-1", "0x1 ", "0x10002c90300a1b2c1",
                             "0002:c903:00a1", "00020:903:00a1:b2c1"}) {
        CHECK_FALSE(parse_guid(text));
    }
}

}  // namespace
}  // namespace dapple::topology
