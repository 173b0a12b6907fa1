// How the socket and UD connection managers address a peer on InfiniBand.
#include <endian.h>

#include <fstream>
#include <functional>

#include "test/infiniband/ports.h"
#include "topology/cache.h"
#include "topology/sample_fabrics.h"

namespace dapple::test {
namespace {

constexpr unsigned kNear = 7;
constexpr unsigned kFar = 8;

void with_each_manager(const std::function<void(const char* ia)>& body) {
    for (const char* ia : {kUd, kSockets}) {
        INFO("on ", std::string(ia));
        body(ia);
    }
}

// Makes a connection and a datagram exchange, and shows `check` each route and the LID it is for.
void check_routes(Port& near, Port& far,
                  const std::function<void(const ibv_ah_attr&, unsigned lid)>& check) {
    connect(near, far);
    exchange_datagrams(near, far);
    for (const auto& [port, lid] : {std::pair(&near, kFar), std::pair(&far, kNear)}) {
        const std::vector<ibv_ah_attr> routes = port->journal().routes;
        CHECK(routes.size() >= 2);
        for (const ibv_ah_attr& route : routes) {
            CHECK(route.dlid == lid);
            check(route, lid);
        }
    }
}

void expect_global(const ibv_ah_attr& route, unsigned lid) {
    CHECK(route.is_global == 1);
    CHECK(be64toh(route.grh.dgid.global.interface_id) == guid_of(lid));
    CHECK(route.grh.hop_limit != 0);
}

TEST_CASE("fabric: a peer is addressed by its LID alone, at service level 0") {
    with_each_manager([](const char* ia) {
        Port near(ia, kNear), far(ia, kFar);
        check_routes(near, far, [](const ibv_ah_attr& route, unsigned /*lid*/) {
            CHECK(route.is_global == 0);
            CHECK(route.sl == 0);
        });
    });
}

TEST_CASE("fabric: if either port requires a global route header, both add one") {
    with_each_manager([](const char* ia) {
        for (const auto& [one, other] : {std::pair("1", "1"), {"1", "0"}, {"0", "1"}}) {
            Port near(ia, kNear, {{"DAT_TEST_GRH", one}}), far(ia, kFar, {{"DAT_TEST_GRH", other}});
            check_routes(near, far, expect_global);
        }
    });
}

TEST_CASE("fabric: the service level and the global route are the site's") {
    with_each_manager([](const char* ia) {
        const Settings site{{"DAPL_IB_SL", "5"},
                            {"DAPL_GLOBAL_ROUTING", "1"},
                            {"DAPL_HOP_LIMIT", "9"},
                            {"DAPL_TCLASS", "0x20"}};
        Port near(ia, kNear, site), far(ia, kFar, site);
        check_routes(near, far, [](const ibv_ah_attr& route, unsigned lid) {
            expect_global(route, lid);
            CHECK(route.sl == 5);
            CHECK(route.grh.hop_limit == 9);
            CHECK(route.grh.traffic_class == 0x20);
        });
    });
}

TEST_CASE("fabric: every queue pair is in the site's partition") {
    with_each_manager([](const char* ia) {
        const Settings site{{"DAPL_IB_PKEY", "0x8002"}};
        Port near(ia, kNear, site), far(ia, kFar, site);
        connect(near, far);
        exchange_datagrams(near, far);
        for (const Port* port : {&near, &far}) {
            const Journal journal = port->journal();
            CHECK(journal.partitions == std::vector<std::uint16_t>(journal.queue_sizes.size(), 2));
        }
    });
}

// Two hosts on two switches, with a 4X DDR link between those. A process reads a file only once.
struct Cache {
    explicit Cache(unsigned far_lid) {
        topology::FabricBuilder builder;
        const auto left = builder.add_switch("left", 2, {0x2001, 1});
        const auto right = builder.add_switch("right", 2, {0x2002, 2});
        builder.link(left, right, {.speed = "DDR", .mtu_bytes = 512});
        builder.link(left, builder.add_adapter("near", {guid_of(kNear), kNear}));
        builder.link(right, builder.add_adapter("far", {guid_of(kFar), topology::Lid(far_lid)}));
        static int count = 0;
        file = "/tmp/fabric-" + std::to_string(++count);
        topology::save_cache(builder.fabric, file);
    }

    std::string file;
};

TEST_CASE("fabric: a path from the cache gives a connection its rate and its MTU") {
    const Complaints log;
    with_each_manager([](const char* ia) {
        const Settings site{{"DAPPLE_FABRIC_CACHE", Cache(kFar).file}, {"DAPL_DBG_TYPE", "0x1000"}};
        Port near(ia, kNear, site), far(ia, kFar, site);
        connect(near, far);
        for (const Port* port : {&near, &far}) {
            CHECK(port->journal().rates == std::vector<int>{IBV_RATE_20_GBPS});
            CHECK(port->journal().mtus == std::vector{IBV_MTU_512});
        }
    });
    CHECK(log.count("hits 1, misses 0, fallbacks 0") == 4);
    CHECK(log.count("warning") == 0);
}

TEST_CASE("fabric: a text topology gives the rate, and the live ports the MTU and the LIDs") {
    const Complaints log;
    const std::string file = "/tmp/fabric.txt";
    std::ofstream(file) << R"(
Switch 2 "hub"
[1] "near"[1] s=2
[2] "far"[1] s=2
caguid=0x0002c90300000006
Hca 1 "near"
[1] "hub"[1] s=2
caguid=0x0002c90300000007
Hca 1 "far"
[1] "hub"[2] s=2
)";
    with_each_manager([&](const char* ia) {
        const Settings site{{"DAPPLE_FABRIC_CACHE", file}, {"DAPL_DBG_TYPE", "0x1000"}};
        Port near(ia, kNear, site), far(ia, kFar, site);
        connect(near, far);
        for (const Port* port : {&near, &far}) {
            CHECK(port->journal().rates == std::vector<int>{IBV_RATE_20_GBPS});
            CHECK(port->journal().mtus == std::vector{IBV_MTU_1024});
        }
    });
    CHECK(log.count("hits 1, misses 0, fallbacks 0") == 4);
    CHECK(log.count("warning") == 0);
}

TEST_CASE("fabric: a cached path is dropped if the peer has another LID") {
    const Complaints log;
    with_each_manager([](const char* ia) {
        Port near(ia, kNear,
                  {{"DAPPLE_FABRIC_CACHE", Cache(kFar + 1).file}, {"DAPL_DBG_TYPE", "0x1000"}});
        Port far(ia, kFar);
        connect(near, far);
        CHECK(near.journal().routes.back().dlid == kFar);
        CHECK(near.journal().rates == std::vector<int>{IBV_RATE_MAX});
    });
    CHECK(log.count("hits 1, misses 0, fallbacks 1") == 2);
    CHECK(log.count("the peer has another LID") == 1);
}

// The rig has no SA, so each query fails.
TEST_CASE("fabric: after a miss both sides ask the SA, and go on without it") {
    const Complaints log;
    with_each_manager([](const char* ia) {
        const Settings site{{"DAPPLE_FABRIC_CACHE", Cache(kFar).file}, {"DAPL_DBG_TYPE", "0x1000"}};
        Port near(ia, kNear, site), far(ia, kFar + 2, site);
        connect(near, far);
    });
    CHECK(log.count("no path from the subnet administrator") >= 2);
    CHECK(log.count("hits 0, misses 1, fallbacks 0") == 4);
}

}  // namespace
}  // namespace dapple::test
