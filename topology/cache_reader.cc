#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bitset>
#include <cstring>

#include "base/log.h"
#include "base/plain_text.h"
#include "base/quoting.h"
#include "topology/cache.h"
#include "topology/cache_format.h"
#include "topology/guid_index.h"
#include "topology/resident.h"
#include "topology/text_reader.h"

namespace dapple::topology {
namespace {

using format::Header;
using format::NodeRecord;
using format::PortKey;
using format::PortRecord;
using std::to_string;

// Every node needs a LID.
constexpr std::uint64_t kMostNodes = kLastUnicastLid;
constexpr std::uint64_t kMostPorts = kMostNodes * UINT8_MAX;

[[noreturn]] void damaged(const std::string& cause, std::uint64_t offset) {
    throw DamagedCache(cause + " (at offset " + to_string(offset) + ")");
}

[[noreturn]] void duplicate_port(Guid guid, unsigned number, std::uint64_t offset) {
    damaged("duplicate port " + to_string(number) + " of " + guid_text(guid), offset);
}

// Without O_NONBLOCK, a FIFO would hold us up before we could refuse it.
Fd open_to_read(const std::string& file) {
    return Fd(checked(::open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "open"));
}

// Records through a small buffer. A mapping would raise SIGBUS if somebody shortened the file.
class Input {
public:
    explicit Input(const Fd& file) : file_(file) {
        struct stat status {};
        checked(::fstat(file.get(), &status), "fstat");
        if (!S_ISREG(status.st_mode)) throw DamagedCache("it is not a regular file");
        size_ = status.st_size;
        refill();
    }

    std::uint64_t size() const { return size_; }
    std::uint64_t offset() const { return offset_; }
    std::string_view ahead() const { return ahead_; }

    template <typename Record>
    Record take(const char* what) {
        if (ahead_.size() < sizeof(Record)) refill();
        if (ahead_.size() < sizeof(Record)) damaged(std::string("truncated in ") + what, offset_);
        Record record;
        std::memcpy(&record, ahead_.data(), sizeof record);
        ahead_.remove_prefix(sizeof record);
        offset_ += sizeof record;
        return record;
    }

    std::string take_rest() {
        std::string rest;
        rest.reserve(size_);
        for (; !ahead_.empty() && offset_ < size_; refill()) {
            rest += ahead_;
            offset_ += ahead_.size();
        }
        return rest;
    }

private:
    void refill() {
        std::size_t filled = 0;
        while (filled < buffer_.size()) {
            const ssize_t got = TEMP_FAILURE_RETRY(
                ::pread(file_.get(), &buffer_[filled], buffer_.size() - filled, offset_ + filled));
            if (checked(got, "read") == 0) break;
            filled += got;
        }
        ahead_ = {buffer_.data(), filled};
    }

    const Fd& file_;
    std::uint64_t size_ = 0;
    std::uint64_t offset_ = 0;
    std::vector<char> buffer_ = std::vector<char>(64 * 1024);
    std::string_view ahead_;
};

// Even one that was cut short within its magic number.
bool begins_as_cache(std::string_view start) {
    const format::Little magic(format::kMagic);
    const std::string_view whole(reinterpret_cast<const char*>(&magic), sizeof magic);
    return whole.starts_with(start.substr(0, whole.size()));
}

// Nodes list their ports before any port's record comes, so each record is read straight into its
// final place. The places that stay vacant are closed up at the end.
class Reader {
public:
    explicit Reader(Input& input) : input_(input) {}

    Cache read() && {
        const Header header = read_header();
        read_nodes(header);
        place_ports();
        for (std::size_t done = 0; done < header.port_count; done += kBatch) {
            read_ports(std::min(kBatch, header.port_count - done));
        }
        drop_excess_ports();
        if (has_gaps()) close_up();
        return {std::move(fabric_), skipped_};
    }

private:
    // A node's word that it has a port.
    struct Claim {
        Guid guid;
        std::uint32_t offset;
        std::uint8_t number;
    };
    static_assert(kMostNodes * sizeof(NodeRecord) + kMostPorts * sizeof(PortKey) < UINT32_MAX);

    // As a port's `remote`: it has a link, to a port that no node lists.
    static constexpr Index kUnlisted = kNone - 1;

    static constexpr std::size_t kBatch = 32;

    Header read_header() {
        const auto header = input_.take<Header>("the header");
        if (header.version != format::kVersion) {
            damaged("unknown version " + to_string(header.version), offsetof(Header, version));
        }
        const std::uint64_t nodes = header.node_count;
        const std::uint64_t ports = header.port_count;
        const std::string counts = to_string(nodes) + " nodes and " + to_string(ports) + " ports";
        if (sizeof header + nodes * sizeof(NodeRecord) + ports * sizeof(PortRecord) >
            input_.size()) {
            damaged("truncated, or its counts are wrong: " + to_string(input_.size()) +
                        " bytes cannot hold " + counts,
                    offsetof(Header, node_count));
        }
        if (nodes > kMostNodes || ports > kMostPorts) {
            damaged("its counts are wrong: no subnet has " + counts, offsetof(Header, node_count));
        }
        return header;
    }

    void read_nodes(const Header& header) {
        GuidIndex nodes(header.node_count);
        reserve_resident(fabric_.nodes, header.node_count);
        reserve_resident(claims_, header.port_count);
        for (Index index = 0; index < header.node_count; ++index) {
            const std::uint64_t offset = input_.offset();
            const Guid guid = read_node().guid;
            if (!nodes.insert({guid}, index)) {
                damaged("duplicate node " + guid_text(guid) + ", and so duplicate ports", offset);
            }
        }
        fabric_.max_hops = header.max_hops;
        fabric_.origin = nodes.find({header.origin});
        if (fabric_.origin == kNone) {
            damaged("missing origin node " + guid_text(header.origin), offsetof(Header, origin));
        }
    }

    const Node& read_node() {
        const auto record = input_.take<NodeRecord>("a node's record");
        const Index first = claims_.size();
        std::bitset<UINT8_MAX + 1> numbers;
        for (unsigned left = record.key_count; left > 0; --left) {
            const std::uint32_t offset = input_.offset();
            const auto key = input_.take<PortKey>("a node's list of ports");
            if (numbers[key.number]) duplicate_port(record.guid, key.number, offset);
            numbers[key.number] = true;
            claims_.push_back({key.guid, offset, key.number});
        }
        std::ranges::sort(std::span(claims_).subspan(first), {}, &Claim::number);
        return fabric_.nodes.emplace_back(Node{.guid = record.guid,
                                               .type = NodeType{record.type},
                                               .port_count = record.port_count,
                                               .sma_lmc = record.sma_lmc,
                                               .enhanced_port0 = record.enhanced_port0,
                                               .sma_lid = record.sma_lid,
                                               .first_port = first,
                                               .ports_found = record.key_count,
                                               .switch_info = record.switch_info,
                                               .info = record.info,
                                               .description = record.description});
    }

    void place_ports() {
        places_ = GuidIndex(claims_.size());
        for (Index place = 0; place < claims_.size(); ++place) {
            const Claim& claim = claims_[place];
            const Claim& later = claims_[std::min(place + kBatch, claims_.size() - 1)];
            places_.prefetch({later.guid, later.number});
            if (!places_.insert({claim.guid, claim.number}, place)) {
                duplicate_port(claim.guid, claim.number, claim.offset);
            }
        }
        present_.resize(claims_.size());
        reserve_resident(fabric_.ports, claims_.size());
        for (Index index = 0; const Node& node : fabric_.nodes) {
            fabric_.ports.insert(fabric_.ports.end(), node.ports_found, Port{.node = index++});
        }
    }

    Index place_of(const PortKey& key) const { return places_.find({key.guid, key.number}); }

    // The records come in no useful order, so each misses the processor's cache in the index and
    // then in the ports. Taking a batch through each step lets those misses overlap.
    void read_ports(std::size_t count) {
        const std::uint64_t offset = input_.offset();
        std::array<PortRecord, kBatch> records;
        std::array<Index, kBatch> places;
        for (PortRecord& record : std::span(records).first(count)) {
            record = input_.take<PortRecord>("a port's record");
            places_.prefetch({record.key.guid, record.key.number});
            places_.prefetch({record.remote.guid, record.remote.number});
        }
        for (std::size_t i = 0; i < count; ++i) {
            places[i] = place_of(records[i].key);
            if (places[i] != kNone) __builtin_prefetch(&fabric_.ports[places[i]]);
        }
        for (std::size_t i = 0; i < count; ++i) {
            store_port(records[i], places[i], offset + i * sizeof(PortRecord));
        }
    }

    void store_port(const PortRecord& record, Index place, std::uint64_t offset) {
        if (place != kNone && present_[place]) {
            duplicate_port(record.key.guid, record.key.number, offset);
        }
        if (place == kNone || fabric_.node_of(fabric_.ports[place]).guid != record.node) {
            ++skipped_.unclaimed_ports;
            return;
        }
        present_[place] = true;
        Port& port = fabric_.ports[place];
        port = {.guid = record.key.guid,
                .node = port.node,
                .remote = record.has_remote ? std::min(place_of(record.remote), kUnlisted) : kNone,
                .lid = record.lid,
                .lmc = record.lmc,
                .number = record.key.number,
                .external_number = record.external_number,
                .info = record.info};
        links_to_unlisted_ |= port.remote == kUnlisted;
    }

    void drop_excess_ports() {
        for (const Node& node : fabric_.nodes) {
            for (Index place = node.first_port; place < node.first_port + node.ports_found;
                 ++place) {
                if (claims_[place].number > node.port_count) {
                    ++skipped_.excess_ports;
                    present_[place] = false;
                } else if (!present_[place]) {
                    ++skipped_.missing_ports;
                }
            }
        }
    }

    bool has_gaps() const {
        const auto is_empty = [](const Node& node) { return node.ports_found == 0; };
        return skipped_.any() || links_to_unlisted_ || std::ranges::any_of(fabric_.nodes, is_empty);
    }

    void close_up() {
        std::vector<Index> moved_to(claims_.size(), kNone);
        Index nodes = 0;
        Index ports = 0;
        const Guid origin = fabric_.nodes[fabric_.origin].guid;
        for (Node node : fabric_.nodes) {
            const Index first = ports;
            for (Index place = node.first_port; place < node.first_port + node.ports_found;
                 ++place) {
                if (!present_[place]) continue;
                if (ports != place) fabric_.ports[ports] = fabric_.ports[place];
                fabric_.ports[ports].node = nodes;
                moved_to[place] = ports++;
            }
            node.first_port = first;
            node.ports_found = ports - first;
            if (node.ports_found == 0) ++skipped_.empty_nodes;
            if (node.guid == origin) fabric_.origin = nodes;
            if (node.guid == origin || node.ports_found > 0) fabric_.nodes[nodes++] = node;
        }
        fabric_.nodes.resize(nodes);
        fabric_.ports.resize(ports);

        for (Port& port : fabric_.ports) {
            if (port.remote == kNone) continue;
            port.remote = port.remote == kUnlisted ? kNone : moved_to[port.remote];
            if (port.remote == kNone) ++skipped_.dangling_links;
        }
    }

    Input& input_;
    Fabric fabric_;
    Skipped skipped_;
    std::vector<Claim> claims_;  // this and the next are by place in `fabric_.ports`
    std::vector<bool> present_;
    GuidIndex places_;
    bool links_to_unlisted_ = false;
};

}  // namespace

std::string Skipped::summary() const {
    std::string text;
    const auto add = [&](const char* what, std::size_t count) {
        if (count > 0) text += (text.empty() ? "" : ", ") + (what + (": " + to_string(count)));
    };
    add("missing port records", missing_ports);
    add("links to missing ports", dangling_links);
    add("port numbers beyond their node's count", excess_ports);
    add("unclaimed port records", unclaimed_ports);
    add("nodes with no ports", empty_nodes);
    return text;
}

Cache read_cache(const Fd& file) {
    Input input(file);
    const std::string_view start = input.ahead();
    if (start.empty()) damaged("truncated: it is empty", 0);
    if (begins_as_cache(start)) return Reader(input).read();
    if (is_utf16(start)) {
        damaged("wrong magic number, so not a cache; if it is text in UTF-16, save it as UTF-8", 0);
    }
    if (const std::size_t zero = start.find('\0'); zero != start.npos) {
        damaged("wrong magic number, so not a cache, and byte " + to_string(zero) +
                    " is zero, so not text",
                0);
    }
    if (input.size() > kMostTextBytes) {
        damaged("it is not a cache, and is larger than " + to_string(kMostTextBytes >> 20) +
                    " MiB, the limit for text",
                kMostTextBytes);
    }
    return read_text(input.take_rest());
}

bool is_cache(const std::string& file) try {
    const Fd opened = open_to_read(file);
    const Input input(opened);
    return begins_as_cache(input.ahead());
} catch (const std::runtime_error&) {
    return false;
}

Cache load_cache(const std::string& file) {
    const std::string title = "fabric cache " + quoted_text(file);
    try {
        Cache cache = read_cache(open_to_read(file));
        if (cache.skipped.any()) {
            log_caution("warning: %s is incomplete; skipped %s. Run the discovery again.",
                        title.c_str(), cache.skipped.summary().c_str());
        }
        return cache;
    } catch (const DamagedCache& error) {
        throw DamagedCache("cannot use " + title + ": " + error.what());
    } catch (const std::system_error& error) {
        throw std::system_error(error.code(), "cannot read " + title);
    }
}

}  // namespace dapple::topology
