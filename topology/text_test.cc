#include <doctest/doctest.h>

#include <string>

#include "topology/routes.h"
#include "topology/scratch.h"
#include "topology/text_reader.h"

namespace dapple::topology {
namespace {

using doctest::Contains;

// "one" and "two" are on two switches, and "two" has a second port on the first.
constexpr std::string_view kPlain = R"(#
# Topology file: generated on Thu Jan  1 00:00:00 2026
#
# Initiated from node 0000000000000a00 port 0000000000000a01

vendid=0x2c9
devid=0xcb20
sysimgguid=0x100
switchguid=0x100(100)
Switch	4 "S-0000000000000100"		# "leaf #1 "a" lid 99" enhanced port 0 lid 1 lmc 0
[1]	"H-0000000000000a00"[1](a01) 		# "one HCA-1" lid 10 4xEDR
[2]	"S-0000000000000200"[2]		# "leaf2" lid 2 4xFDR10
[3]	"H-0000000000000b00"[2](b02) 		# "two HCA-1" lid 24 2xHDR

vendid=0x2c9
devid=0xcb20
sysimgguid=0x200
switchguid=0x200(200)
Switch	2 "S-0000000000000200"		# "leaf2" base port 0 lid 2 lmc 0
[1]	"H-0000000000000b00"[1](b01) 		# "two HCA-1" lid 20 12xQDR
[2]	"S-0000000000000100"[2]		# "leaf #1 "a" lid 99" lid 1 4xFDR10

vendid=0x2c9
devid=0x1013
sysimgguid=0xa00
caguid=0xa00
Ca	1 "H-0000000000000a00"		# "one HCA-1"
[1](a01) 	"S-0000000000000100"[1]		# lid 10 lmc 0 "leaf #1 "a" lid 99" lid 1 4xEDR

vendid=0x2c9
devid=0x1013
sysimgguid=0xb00
caguid=0xb00
Ca	2 "H-0000000000000b00"		# "two HCA-1"
[1](b01) 	"S-0000000000000200"[1]		# lid 20 lmc 2 "leaf2" lid 2 12xQDR
[2](b02) 	"S-0000000000000100"[3]		# lid 24 lmc 2 "leaf #1 "a" lid 99" lid 1 2xHDR
)";

constexpr std::string_view kList =
    R"(CA    24  2 0x0000000000000b02 2x HDR - SW     1  3 0x0000000000000100 ( 'two HCA-1' - 'it's' )
CA    20  1 0x0000000000000b01 12x QDR - SW     2  1 0x0000000000000200 ( 'two HCA-1' - 'leaf2' )
CA    10  1 0x0000000000000a01 4x EDR - SW     1  1 0x0000000000000100 ( 'one HCA-1' - 'it's' )
SW     2  2 0x0000000000000200 4x FDR10 - SW     1  2 0x0000000000000100 ( 'leaf2' - 'it's' )
SW     2  1 0x0000000000000200 12x QDR - CA    20  1 0x0000000000000b01 ( 'leaf2' - 'two HCA-1' )
SW     1  4 0x0000000000000100 4x ???                                    'it's'
SW     1  3 0x0000000000000100 2x HDR - CA    24  2 0x0000000000000b02 ( 'it's' - 'two HCA-1' )
SW     1  2 0x0000000000000100 4x FDR10 - SW     2  2 0x0000000000000200 ( 'it's' - 'leaf2' )
SW     1  1 0x0000000000000100 4x EDR - CA    10  1 0x0000000000000a01 ( 'it's' - 'one HCA-1' )
)";

std::string edited(std::string_view text, std::string_view from, std::string_view to) {
    std::string result(text);
    std::size_t at = result.find(from);
    REQUIRE(at != result.npos);
    for (; at != result.npos; at = result.find(from, at + to.size())) {
        result.replace(at, from.size(), to);
    }
    return result;
}

std::optional<Path> text_path(std::string_view text, Guid source, Guid destination) {
    Routes routes(read_text(text).fabric);
    const auto from = routes.by_guid(source), to = routes.by_guid(destination);
    return from && to ? routes.path(*from, *to) : std::nullopt;
}

TEST_CASE("text: the plain form and the port list give LIDs, hops and rates, and no MTU") {
    for (const std::string_view text : {kPlain, kList}) {
        const Cache cache = read_text(text);
        CHECK_FALSE(cache.skipped.any());
        CHECK(cache.fabric.nodes.size() == 4);
        CHECK(cache.fabric.ports.size() == 5 + 3 + 1 + 2);
        CHECK(text_path(text, 0xa01, 0xb01) ==
              Path{.slid = 10, .dlid = 20, .hops = 3, .rate_mbps = 40'000, .rate_code = 7});
        CHECK(text_path(text, 0xa01, 0xb02) ==
              Path{.slid = 10, .dlid = 24, .hops = 2, .rate_mbps = 100'000, .rate_code = 16});
        // Nothing tells how fast a switch's own port is.
        CHECK(text_path(text, 0xa01, 0x200) == Path{.slid = 10, .dlid = 2, .hops = 2});
    }
}

TEST_CASE("text: names, the origin, LMCs and unused ports") {
    const Fabric fabric = read_text(kPlain).fabric;
    CHECK(fabric.nodes[0].name() == R"(leaf #1 "a" lid 99)");
    CHECK(fabric.nodes[0].sma_lid == 1);
    CHECK(fabric.nodes[fabric.origin].name() == "one HCA-1");
    CHECK(fabric.ports[4].state() == PortState::down);
    CHECK(Routes(fabric).by_lid(23).has_value());
    CHECK(Routes(fabric).by_gid({0xfec0ULL << 48, 0xa01}).has_value());
    CHECK(read_text(kList).fabric.nodes.back().name() == "it's");
}

TEST_CASE("text: it reads alike however it was saved") {
    for (const std::string_view text : {kPlain, kList}) {
        const std::string whole(text);
        const std::string variants[] = {
            edited(text, "\n", "\r\n"),
            edited(text, "\n", "\r"),
            edited(text, "\n", " \t\n\n  "),
            whole.substr(0, whole.size() - 1),
            "\xEF\xBB\xBF" + whole,
            "\x1b[01;31m\x1b[K" + edited(text, "\n", "\n\x1b[m"),
            "[root@head ~]# ibnetdiscover\nibwarn: [77] mad_rpc: timed out\n" + whole +
                "[root@head ~]# ",
            "[12:30:01] \x1b[32mme@head\x1b[0m:~$ sudo ibnetdiscover\n[sudo] password for me:\n"
            "src/query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1 Attr 0x11:0) bad status 110\n" +
                whole + "me@head:~$\n"};
        for (const std::string& variant : variants) {
            CHECK(read_text(variant).fabric == read_text(text).fabric);
        }
    }
    CHECK(read_text(edited(kPlain, "\t", "\xC2\xA0 ")).fabric == read_text(kPlain).fabric);
}

TEST_CASE("text: the grouped form and --full add nothing but external port numbers") {
    std::string text = edited(kPlain, "a01\n", "a01\n\nChassis 1 (guid 0x100)\n\n# Spine Nodes");
    text = edited(text, "sysimgguid=0x100", "sysimgguid=0x100\t\t# Chassis 1");
    text = edited(text, "(100)", "(100)\t# ISR9288 Line 1 Chip 1");
    text = edited(text, "\nvendid=0x2c9\ndevid=0x1013",
                  "Non-Chassis Nodes\nvendid=0x2c9\ndevid=0x1013");
    text = edited(text, "[3]", "[3][ext 6]");
    text = edited(text, "4xEDR", "4xEDR s=4 w=2 v=4");
    Fabric fabric = read_text(text).fabric;
    CHECK(std::exchange(fabric.ports[3].external_number, 0) == 6);
    CHECK(fabric == read_text(kPlain).fabric);
}

TEST_CASE("text: ibsim's input gets ibsim's GUIDs and rates, and has no LIDs") {
    constexpr std::string_view kSimulated = R"(
Switch	8 "hub" # the hub
[1]	"a"[1]
[2]	"b" w=10 s=7 e=3
[3]	"c"[2] s=0

Hca	1 "a"
[1]	"hub"[1]
Hca	1 "b"
[1]	"hub"[2] w=11 s=4 e=1
hcaguids=0x500
speed=7
Hca	2 "c"
[2]	"hub"[3]
)";
    CHECK(read_text(kSimulated).fabric.nodes[0].name() == "the hub");
    CHECK(text_path(kSimulated, 0x100001, 0x502) ==
          Path{.hops = 2, .rate_mbps = 10'000, .rate_code = 3});
    CHECK(text_path(kSimulated, 0x100003, 0x502).value().rate_mbps == 40'000);
    CHECK(text_path(kSimulated, 0x100003, 0x100003).value().rate_mbps == 168'000);
}

TEST_CASE("text: a rate that it does not tell is unknown") {
    for (const char* rate : {"4x???", "??QDR", "4xZDR", ""}) {
        CHECK(text_path(edited(kPlain, "4xFDR10", rate), 0xa01, 0xb01) ==
              Path{.slid = 10, .dlid = 20, .hops = 3});
    }
    CHECK(text_path(edited(kPlain, "4xEDR", "4xXDR"), 0xa01, 0xa01).value().rate_mbps == 400'000);
}

TEST_CASE("text: a part of one is used as far as it goes") {
    const std::string_view plain = kPlain.substr(0, kPlain.find("[1](b01) \t\"S"));
    CHECK(read_text(plain).skipped == Skipped{.dangling_links = 2, .empty_nodes = 1});
    CHECK(text_path(plain, 0xa01, 0x200).has_value());
    CHECK(read_text(edited(kPlain, "Ca\t2", "Ca\t1")).skipped ==
          Skipped{.dangling_links = 1, .excess_ports = 1});
    const std::string list = edited(kList, "SW     1  3 0x0000000000000100 2x", "# ");
    CHECK(read_text(list).skipped == Skipped{.missing_ports = 1, .dangling_links = 1});
    CHECK_FALSE(text_path(list, 0xa01, 0xb02));
}

TEST_CASE("text: cut short anywhere, it is refused by line or overstates nothing") {
    for (const std::string_view whole : {kPlain, kList}) {
        for (std::size_t size = 0; size < whole.size(); ++size) {
            try {
                const auto path = text_path(whole.substr(0, size), 0xa01, 0xb01);
                if (!path) continue;
                REQUIRE(path->rate_mbps <= 40'000);
                REQUIRE((path->dlid == 20 || path->dlid == 0));
            } catch (const DamagedCache& error) {
                REQUIRE(std::string_view(error.what()).find("line") != std::string_view::npos);
            }
        }
    }
}

TEST_CASE("text: a bad line is named by its number") {
    const std::tuple<std::string_view, const char*, const char*, const char*> faults[] = {
        {kPlain, "Switch\t4", "Switch\t255", "line 10: expected a count of ports from 1 to 254"},
        {kPlain, "Switch\t4", "Swich\t4", "line 11: a port comes before any Switch"},
        {kPlain, "Switch\t2", "Swich\x1b\t2", R"(line 19: "Swich\x1b)"},
        {kPlain, "[3]\t", "[2]\t", "line 13: duplicate port 2"},
        {kPlain, "[3]\t", "[0]\t", "line 13: expected a port's number"},
        {kPlain, "[3]\t\"", "[3]\t", "line 13: expected the far node's id in quotes"},
        {kPlain, "[1](a01) \t\"", "[1](xyz) \t\"", "line 28: expected a GUID"},
        {kPlain, "lid 10 lmc", "lid 50000 lmc", "line 28: expected a LID from 0 to 49151"},
        {kPlain, "lid 20 lmc 2", "lid 20 lmc 8", "line 35: expected an LMC"},
        {kPlain, "Ca\t2 \"H-0000000000000b00", "Ca\t2 \"H-0000000000000a00",
         "line 34: duplicate node"},
        {kPlain, "caguid=0xb00", "caguid=0xa00", "line 34: duplicate node 0x0000000000000a00"},
        {kPlain, "[1](b01) \t\"", "[1](a01) \t\"", "line 35: duplicate port 1 of"},
        {kPlain, "caguid=0xb00", "include \"more\"", "line 33: ibsim's aliases"},
        {kList, "SW     1  4", "SW     1  1", "line 9: duplicate port 1"},
        {kList, "EDR - SW", "EDR - XX", "line 3: expected SW, CA or RT but found \"XX"},
        {kList, " - 'leaf2' )", "", "line 2: expected two names"}};
    for (const auto& [text, from, to, message] : faults) {
        CHECK_THROWS_WITH_AS(read_text(edited(text, from, to)), Contains(message), DamagedCache);
    }
}

TEST_CASE("text: a file is told from a cache, and keeps all that it says as one") {
    const Cache cache = read_cache(memory_file(std::string(kPlain)));
    CHECK(cache.fabric == read_text(kPlain).fabric);
    CHECK(read_cache(memory_file(encode_cache(cache.fabric))).fabric == cache.fabric);

    const auto refuses = [](const Fd& file, const char* words) {
        CHECK_THROWS_WITH_AS(read_cache(file), Contains(words), DamagedCache);
    };
    refuses(memory_file(), "it is empty");
    refuses(memory_file(std::string("# a\0", 4)), "byte 3 is zero");
    refuses(memory_file("Dear all,\n"), "no line names a node");
    refuses(memory_file(std::string("\xFF\xFE#\0\n\0", 6)), "UTF-16");
    const Fd huge = memory_file(std::string(1 << 20, '#'));
    REQUIRE(::ftruncate(huge.get(), kMostTextBytes + 1) == 0);
    refuses(huge, "larger than 64 MiB");
}

TEST_CASE("text: a small file cannot ask for much memory") {
    std::string text;
    for (int i = 0; i < 5000; ++i) text += "Switch 254 \"" + std::to_string(i) + "\"\n";
    CHECK_THROWS_WITH_AS(read_text(text), Contains("more than 1048576 ports"), DamagedCache);
}

}  // namespace
}  // namespace dapple::topology
