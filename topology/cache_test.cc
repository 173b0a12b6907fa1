#include "topology/cache.h"

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstring>

#include "topology/cache_format.h"
#include "topology/routes.h"
#include "topology/sample_fabrics.h"
#include "topology/scratch.h"

namespace dapple::topology {
namespace {

using doctest::Contains;
using format::Header;
using format::NodeRecord;
using format::PortKey;
using format::PortRecord;

// Nodes a, b, c and their switch. The ports' records are theirs, then the switch's 0 to 3.
Fabric star() {
    FabricBuilder builder;
    for (Lid lid = 1; const char* name : {"a", "b", "c"}) {
        builder.add_adapter(name, {0xa0U + lid, lid});
        ++lid;
    }
    const Index hub = builder.add_switch("hub", 3, {0xf0, 9});
    for (Index host = 0; host < hub; ++host) builder.link(hub, host);
    return builder.fabric;
}

// The star's cache, open to damage.
struct Image {
    static constexpr std::size_t kPorts = 7;

    template <typename Record>
    Record& at(std::size_t offset) {
        return *reinterpret_cast<Record*>(&bytes.at(offset));
    }
    static std::size_t node_offset(Index index) {
        return sizeof(Header) + index * (sizeof(NodeRecord) + sizeof(PortKey));
    }
    std::size_t port_offset(Index index) const {
        return bytes.size() - (kPorts - index) * sizeof(PortRecord);
    }

    Header& header() { return at<Header>(0); }
    NodeRecord& node(Index index) { return at<NodeRecord>(node_offset(index)); }
    PortKey& first_key(Index index) { return at<PortKey>(node_offset(index) + sizeof(NodeRecord)); }
    PortRecord& port(Index index) { return at<PortRecord>(port_offset(index)); }

    void erase_port(Index index) {
        bytes.erase(port_offset(index), sizeof(PortRecord));
        header().port_count = kPorts - 1;
    }

    Cache read() const { return read_cache(memory_file(bytes)); }

    // Also requires that the rest of the fabric is of use.
    Skipped skipped() const {
        const Cache cache = read();
        Routes routes(cache.fabric);
        REQUIRE((routes.by_lid(1) && routes.by_lid(3)));
        CHECK(routes.path(*routes.by_lid(1), *routes.by_lid(3)).value().hops == 2);
        return cache.skipped;
    }

    void check_refused(const std::string& cause, std::size_t offset) const {
        const std::string where = "(at offset " + std::to_string(offset) + ')';
        CHECK_THROWS_WITH_AS(read(), Contains(cause.c_str()), DamagedCache);
        CHECK_THROWS_WITH(read(), Contains(where.c_str()));
    }

    std::string bytes = encode_cache(star());
};

std::ptrdiff_t files_in(const ScratchFolder& folder) {
    return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

TEST_CASE("a cache reads back as it was written") {
    const Fabric fabric = fat_tree(8);  // which takes several fills of the reader's buffer
    const Cache cache = read_cache(memory_file(encode_cache(fabric)));
    CHECK(cache.fabric == fabric);
    CHECK_FALSE(cache.skipped.any());
}

TEST_CASE_FIXTURE(Image, "what an unfinished discovery leaves is skipped and counted") {
    SUBCASE("a missing port record") {
        erase_port(5);
        CHECK(skipped() == Skipped{.missing_ports = 1, .dangling_links = 1});
    }
    SUBCASE("a link to a port that nobody has") {
        port(1).remote.guid = 0xbad;
        CHECK(skipped() == Skipped{.dangling_links = 1});
    }
    SUBCASE("a port number beyond the node's count") {
        first_key(1).number = port(1).key.number = port(5).remote.number = 200;
        CHECK(skipped() == Skipped{.dangling_links = 1, .excess_ports = 1, .empty_nodes = 1});
    }
    SUBCASE("a record that no node lists") {
        bytes += bytes.substr(port_offset(1), sizeof(PortRecord));
        port(kPorts - 1).key.guid = 0xbad;
        header().port_count = kPorts + 1;
        CHECK(skipped() == Skipped{.unclaimed_ports = 1});
    }
    SUBCASE("a record that names another node") {
        port(5).node = 0xa1;
        CHECK(skipped() == Skipped{.missing_ports = 1, .dangling_links = 1, .unclaimed_ports = 1});
    }
    SUBCASE("a node with no ports") {
        erase_port(1);
        CHECK(skipped() == Skipped{.missing_ports = 1, .dangling_links = 1, .empty_nodes = 1});
        CHECK(read().fabric.nodes.size() == 3);
    }
    SUBCASE("an origin with no ports") {
        header().origin = 0xa2;
        erase_port(1);
        CHECK(skipped().empty_nodes == 1);
        const Fabric fabric = read().fabric;
        CHECK(fabric.nodes.at(fabric.origin).name() == "b");
    }
    SUBCASE("a switch with no port 0") {
        erase_port(3);
        CHECK(skipped() == Skipped{.missing_ports = 1});
    }
}

TEST_CASE_FIXTURE(Image, "damage is refused with its cause and offset") {
    SUBCASE("magic") {
        header().magic = 1;
        check_refused("wrong magic", 0);
    }
    SUBCASE("version") {
        header().version = 2;
        check_refused("unknown version 2", 4);
    }
    SUBCASE("node count") {
        header().node_count = UINT32_MAX;
        check_refused("cannot hold 4294967295 nodes", 8);
    }
    SUBCASE("port count") {
        header().port_count = UINT32_MAX;
        check_refused("4294967295 ports", 8);
    }
    SUBCASE("counts that only a sparse file holds") {
        header().node_count = 1 << 20;
        const Fd file = memory_file(bytes);
        REQUIRE(::ftruncate(file.get(), 1 << 30) == 0);
        CHECK_THROWS_WITH(read_cache(file), Contains("no subnet has"));
    }
    SUBCASE("the last byte") {
        const std::size_t offset = port_offset(kPorts - 1);
        bytes.pop_back();
        check_refused("truncated in a port's record", offset);
    }
    SUBCASE("a port recorded twice") {
        port(2) = port(1);
        check_refused("duplicate port 1 of 0x00000000000000a2", port_offset(2));
    }
    SUBCASE("a port listed twice") {
        first_key(2) = first_key(1);
        check_refused("duplicate port", node_offset(2) + sizeof(NodeRecord));
    }
    SUBCASE("a node recorded twice") {
        node(2).guid = node(1).guid;
        check_refused("duplicate node", node_offset(2));
    }
    SUBCASE("origin") {
        header().origin = 0xbad;
        check_refused("missing origin node", 16);
    }
}

TEST_CASE_FIXTURE(Image, "a cache cut short anywhere is refused") {
    while (!bytes.empty()) {
        bytes.pop_back();
        REQUIRE_THROWS_WITH_AS(read(), Contains("truncated"), DamagedCache);
    }
}

TEST_CASE("loading names the file, and does not wait on a FIFO") {
    const ScratchFolder folder;
    CHECK_THROWS_WITH(load_cache(folder / "absent"), Contains("absent\": No such file"));
    REQUIRE(::mkfifo((folder / "fifo").c_str(), 0600) == 0);
    CHECK_THROWS_WITH(load_cache(folder / "fifo"), Contains("fifo\": it is not a regular file"));
}

TEST_CASE("saving is all or nothing") {
    const ScratchFolder folder;
    const std::string file = folder / "cache";
    save_cache(star(), file, IfExists::fail);
    Fabric expected = star();

    SUBCASE("it replaces the file, and keeps its mode") {
        REQUIRE(::chmod(file.c_str(), 0640) == 0);
        save_cache(expected = fat_tree(4), file);
        CHECK(std::filesystem::status(file).permissions() == std::filesystem::perms{0640});
    }
    SUBCASE("unless told not to") {
        CHECK_THROWS_WITH(save_cache(fat_tree(4), file, IfExists::fail), Contains("File exists"));
    }
    SUBCASE("a write that fails half way leaves the old one") {
        rlimit usual{};
        REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
        const rlimit small{4096, usual.rlim_max};
        const auto handler = std::signal(SIGXFSZ, SIG_IGN);
        REQUIRE(::setrlimit(RLIMIT_FSIZE, &small) == 0);
        CHECK_THROWS_WITH(save_cache(fat_tree(4), file), Contains("File too large"));
        ::setrlimit(RLIMIT_FSIZE, &usual);
        std::signal(SIGXFSZ, handler);
    }
    SUBCASE("only a regular file is replaced") {
        REQUIRE(::mkfifo((folder / "fifo").c_str(), 0600) == 0);
        CHECK_THROWS(save_cache(star(), folder / "fifo"));
        CHECK(std::filesystem::is_fifo(folder / "fifo"));
        std::filesystem::remove(folder / "fifo");
    }
    CHECK(load_cache(file).fabric == expected);
    CHECK(files_in(folder) == 1);
}

}  // namespace
}  // namespace dapple::topology
