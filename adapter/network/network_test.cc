#include <doctest/doctest.h>

#include <cstring>
#include <random>
#include <set>
#include <stdexcept>

#include "adapter/network/interface_list.h"
#include "adapter/network/port_plan.h"
#include "adapter/network/short_address.h"
#include "base/address_parser.h"

namespace dapple::network {
namespace {

SocketAddress address(const char* text) { return parse_address(text).value_or(SocketAddress()); }

// The places that the list gives to five addresses, with '-' for one that it leaves out.
std::string places(std::string_view text) {
    const InterfaceList list(text);
    std::string result;
    for (const auto& [name, host] :
         {std::pair{"eth0", "192.168.1.7"}, std::pair{"eth1:2", "10.9.0.200"},
          std::pair{"ib0", "10.9.1.1"}, std::pair{"ib1", "fd00:0:0:1::5"},
          std::pair{"docker0", "172.17.0.1"}}) {
        const auto place = list.place_of({name, address(host)});
        result += place ? std::to_string(*place) : "-";
    }
    return result;
}

TEST_CASE("a list takes names, patterns, addresses and subnets, in its order") {
    CHECK(places("eth0") == "0----");
    CHECK(places("eth1") == "-0---");
    CHECK(places("eth1:2") == "-0---");
    CHECK(places("eth") == "-----");
    CHECK(places("ib*,eth1") == "-100-");
    CHECK(places("ib[1-3],eth?") == "1--0-");
    CHECK(places("10.9.1.1") == "--0--");
    CHECK(places("10.9.0.0/24") == "-0---");
    CHECK(places("10.9.0.77/23") == "-00--");
    CHECK(places("10.9.0.0/25") == "-----");
    CHECK(places("0.0.0.0/0") == "000-0");
    CHECK(places("fd00::/48") == "---0-");
    CHECK(places("fd00::/64") == "-----");
    CHECK(places(" ib0 ,, eth0\r") == "1-0--");
}

TEST_CASE("all that follow a ^ are left out") {
    CHECK(places("^docker0") == "0000-");
    CHECK(places("^docker0,eth*") == "--00-");
    CHECK(places("^docker0,^192.168.0.0/16") == "-000-");
    CHECK(places("ib*,^ib1") == "--0--");
}

TEST_CASE("a list that makes no sense is refused") {
    for (const std::string& bad : std::initializer_list<std::string>{
             ",", "^", "eth0,^", "10.9.0.0/33", "10.9.0/24", "eth0/24", "10.9.0.0/", "10.9.0.0/-1",
             "::/129", "10.9.0.0/24x", std::string(InterfaceList::kMostBytes + 1, 'x')}) {
        CAPTURE(bad);
        CHECK_THROWS_AS(InterfaceList{bad}, std::invalid_argument);
    }
}

TEST_CASE("a port has an alias if it is privileged here, or usually is") {
    // These values are on the wire.
    CHECK(PortPlan().alias_of(80) == 64592);
    CHECK_FALSE(PortPlan().alias_of(1024));
    CHECK(PortPlan("", 0).alias_of(1023) == 65535);
    CHECK(PortPlan("", 4096).alias_of(2050) == 64514);
    CHECK_FALSE(PortPlan("", 4096).alias_of(4096));
    CHECK_FALSE(PortPlan("", 65535).alias_of(64514));
    CHECK_FALSE(PortPlan("2000-2099", 4096).alias_of(2050));
}

TEST_CASE("a range keeps its own ports, and folds each run of others without a collision") {
    CHECK(PortPlan().port_for(80) == 80);
    // These values are on the wire.
    CHECK(PortPlan("50000-50099").port_for(5007) == 50007);
    CHECK(PortPlan(" 30001:30007\r").port_for(1) == 30003);
    CHECK(PortPlan("2000").port_for(9) == 2000);

    std::mt19937 random(17);
    for (int round = 0; round < 200; ++round) {
        const unsigned size = 1 + random() % 300;
        const unsigned first = 1024 + random() % (65536 - 1024 - size + 1);
        const PortPlan plan(std::to_string(first) + '-' + std::to_string(first + size - 1));
        const unsigned start = random() % (65536 - size);
        std::set<unsigned> ports;
        for (unsigned n = 0; n < size; ++n) {
            REQUIRE(plan.port_for(first + n) == first + n);
            ports.insert(plan.port_for(start + n));
        }
        REQUIRE(ports.size() == size);
        REQUIRE(*ports.begin() == first);
        REQUIRE(*ports.rbegin() == first + size - 1);
    }
}

TEST_CASE("a range that makes no sense is refused") {
    for (const char* bad :
         {"-", "5000-", "6000-5000", "80-2000", "5000-70000", "5000,6000", " ", "1e4"}) {
        CAPTURE(bad);
        CHECK_THROWS_AS(PortPlan{bad}, Error);
    }
}

SocketAddress cut_short(const SocketAddress& whole) {
    SocketAddress copy;
    std::memset(copy.get(), 0x5a, sizeof(sockaddr_in6));
    std::memcpy(copy.get(), whole.get(), sizeof(sockaddr));
    return copy;
}

TEST_CASE("an IPv6 address survives a 16-byte copy if its second half is small") {
    for (const char* text : {"fd79::2", "2001:db8:1:2::3fff:ffff", "2001:db8::"}) {
        const SocketAddress given = with_summary(address(text));
        CHECK_FALSE(given.is_by_lid());
        for (const SocketAddress& copy : {given, cut_short(given)}) {
            CHECK(made_whole(copy).host_text() == text);
            CHECK(made_whole(copy).flow_info() == 0);
        }
    }
    const SocketAddress large = with_summary(address("2001:db8::4000:0"));
    CHECK(made_whole(large).host_text() == "2001:db8::4000:0");
    CHECK_FALSE(made_whole(large).has_summary());
    CHECK(made_whole(cut_short(large)).has_summary());
    CHECK(made_whole(with_summary(address("200.0.0.1"))).host_text() == "200.0.0.1");
}

}  // namespace
}  // namespace dapple::network
