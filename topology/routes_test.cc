#include "topology/routes.h"

#include <doctest/doctest.h>
#include <infiniband/verbs.h>

#include "topology/sample_fabrics.h"

namespace dapple::topology {
namespace {

// Hosts with LIDs 1 and 2, on switches that are not yet joined.
struct TwoLeaves : FabricBuilder {
    TwoLeaves() {
        link(left, add_adapter("one", {0xa1, 1}), {.speed = "NDR"});
        link(right, add_adapter("two", {0xa2, 2}), {.speed = "NDR"});
    }

    Index another_switch() {
        const Lid lid = 100 + fabric.nodes.size();
        return add_switch("switch", 8, {0xf000U + lid, lid});
    }

    void bridge(SampleLink first, SampleLink second) {
        const Index middle = another_switch();
        link(left, middle, first);
        link(middle, right, second);
    }

    std::optional<Path> path(Lid source = 1, Lid destination = 2) const {
        Routes routes(fabric);
        return routes.path(routes.by_lid(source).value(), routes.by_lid(destination).value());
    }

    Index left = another_switch();
    Index right = another_switch();
};

TEST_CASE("every width and speed has its rate, and the code that libibverbs knows it by") {
    const std::pair<const char*, unsigned> speeds[] = {
        {"SDR", 2'500},  {"DDR", 5'000},  {"QDR", 10'000}, {"FDR", 14'000},
        {"EDR", 25'000}, {"HDR", 50'000}, {"NDR", 100'000}};
    for (const auto& [speed, lane_mbps] : speeds) {
        for (const unsigned lanes : {1, 2, 4, 8, 12}) {
            FabricBuilder builder;
            builder.add_adapter("one", {0xa1, 1});
            builder.link(0, builder.add_adapter("two", {0xa2, 2}), {lanes, speed});
            Routes routes(builder.fabric);
            const Path path = routes.path(*routes.by_lid(1), *routes.by_lid(2)).value();
            CHECK(path.hops == 1);
            CHECK(path.rate_mbps == lanes * lane_mbps);
            // It counts the bits of the line code as well, up to a sixteenth more.
            const double signalled = ::ibv_rate_to_mbps(static_cast<ibv_rate>(path.rate_code));
            CHECK((signalled >= path.rate_mbps && signalled <= path.rate_mbps * 1.0625));
        }
    }
}

TEST_CASE_FIXTURE(TwoLeaves, "a path has the lowest MTU and rate of all its shortest routes") {
    bridge({.speed = "HDR"}, {.speed = "HDR", .mtu_bytes = 1024});
    bridge({.speed = "FDR"}, {.speed = "HDR"});
    bridge({.speed = "HDR"}, {.speed = "HDR"});
    CHECK(path() == Path{.slid = 1,
                         .dlid = 2,
                         .hops = 4,
                         .mtu_bytes = 1024,
                         .rate_mbps = 56'000,
                         .mtu_code = IBV_MTU_1024,
                         .rate_code = IBV_RATE_56_GBPS,
                         .packet_lifetime = 18});
    CHECK(path(2, 1).value().rate_mbps == 56'000);

    // Longer routes do not count.
    link(left, right);
    CHECK(path().value().hops == 3);
    CHECK(path().value().mtu_bytes == 4096);
    CHECK(path().value().rate_mbps == 100'000);
}

TEST_CASE_FIXTURE(TwoLeaves, "only active links count") {
    for (const PortState state : {PortState::down, PortState::initializing, PortState::armed}) {
        link(left, right, {.state = state});
    }
    CHECK_FALSE(path());
    bridge({}, {});
    CHECK(path().value().hops == 4);
}

TEST_CASE_FIXTURE(TwoLeaves, "a link that only one end knows of does not count") {
    link(left, right);
    REQUIRE(path());
    fabric.ports[fabric.nodes[right].first_port + 2].remote = kNone;
    CHECK_FALSE(path(1, 2));
    CHECK_FALSE(path(2, 1));
}

TEST_CASE_FIXTURE(TwoLeaves, "only switches forward") {
    const Index both = add_adapter("both", {0xb1, 11}, 2);
    link(left, both);
    link(right, both);
    CHECK_FALSE(path(1, 2));
    CHECK_FALSE(path(11, 12));
    CHECK(path(12, 2).value().hops == 2);
}

TEST_CASE_FIXTURE(TwoLeaves, "a path may end at its own port, or at a switch") {
    link(left, right);
    CHECK(path(1, 1).value().hops == 0);
    CHECK(path(1, 1).value().rate_mbps == 400'000);
    CHECK(path(1, 100).value().hops == 1);
    CHECK(path(100, 101).value().hops == 1);
    CHECK(path(101, 1).value().hops == 2);
}

TEST_CASE_FIXTURE(TwoLeaves, "a switch's extended speeds count only if its port 0 claims them") {
    link(left, right);
    fabric.ports[fabric.nodes[left].first_port].info.set(port_info::kHasExtendedSpeeds, 0);
    CHECK(path().value().rate_mbps == 40'000);
}

TEST_CASE_FIXTURE(TwoLeaves, "a port is found by each of its LIDs, its GUID and its GID") {
    constexpr std::uint64_t kPrefix = 0xfec0ULL << 48;
    link(left, add_adapter("wide", {.guid = 0xc1, .lid = 16, .lmc = 2}));
    fabric.ports.back().info.set(port_info::kGidPrefix, kPrefix);
    link(left, add_adapter("clash", {0xd1, 2}));

    CHECK(path(1, 19).value().dlid == 19);
    CHECK(path(17, 1).value().slid == 17);
    const Routes routes(fabric);
    CHECK(routes.by_guid(0xc1).value().lid == 16);
    CHECK(routes.by_gid({kPrefix, 0xc1}));
    CHECK_FALSE(routes.by_gid({kPrefix + 1, 0xc1}));
    CHECK_FALSE(routes.by_guid(0xc2));
    for (const Lid lid : {0, 2, 15, 20, 0xffff}) CHECK_FALSE(routes.by_lid(lid));
}

TEST_CASE("answers stay right when there are more searches than are kept") {
    constexpr Lid kSwitches = 1500;
    FabricBuilder chain;
    for (Lid lid = 1; lid <= kSwitches; ++lid) {
        const Index added = chain.add_switch("switch", 2, {lid, lid});
        if (added > 0) chain.link(added - 1, added);
    }
    Routes routes(chain.fabric);
    for (Lid lid = 1; lid <= kSwitches; ++lid) {
        REQUIRE(routes.path(*routes.by_lid(lid), *routes.by_lid(1)).value().hops == lid - 1);
    }
    CHECK(routes.path(*routes.by_lid(1), *routes.by_lid(9)).value().hops == 8);
}

}  // namespace
}  // namespace dapple::topology
