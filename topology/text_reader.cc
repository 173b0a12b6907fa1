#include "topology/text_reader.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "base/plain_text.h"
#include "base/quoting.h"
#include "topology/text_lines.h"
#include "topology/text_sketch.h"

namespace dapple::topology {
namespace {

using namespace text;
using Key = SettingLine::Key;

// What ibsim gives nodes and ports that say nothing.
constexpr Guid kFirstSimulatedAdapter = 0x100000;
constexpr Guid kFirstSimulatedSwitch = 0x200000;
constexpr unsigned kSimulatedWidths = 2;  // 4X
constexpr unsigned kSimulatedSpeeds = 1;  // SDR

// ibnetdiscover's ids are such as "S-0008f10500200b50".
std::optional<Guid> guid_in(std::string_view id) {
    if (leading(id, {"S-", "H-", "R-"}) == 0 || id.size() != sizeof "S-0008f10500200b50" - 1) {
        return std::nullopt;
    }
    return parse_guid("0x" + std::string(id.substr(2)));
}

// The plain and grouped forms, and ibsim's: each node's line, and then those of its ports.
class RecordReader {
public:
    explicit RecordReader(Sketch& sketch) : sketch_(sketch) {}

    void read(const SettingLine& line) {
        std::uint64_t value = line.value;
        if (line.is_relative) value += bases_[line.key];
        if (!line.is_relative) bases_[line.key] = value;
        settings_[line.key] = value;
        if (line.key >= Key::adapter_guid && line.key <= Key::router_guid) {
            has_guid_ = true;
            port_guid_ = line.port_guid;
        }
    }

    void read(const NodeLine& line) {
        const bool is_switch = line.type == NodeType::fabric_switch;
        Guid& next = settings_[is_switch                       ? Key::switch_guid
                               : line.type == NodeType::router ? Key::router_guid
                                                               : Key::adapter_guid];
        const Guid guid = std::exchange(has_guid_, false) ? next : guid_in(line.id).value_or(next);
        next = guid + 1 + (is_switch ? 0 : line.port_count);

        if (!by_id_.emplace(line.id, sketch_.node_count()).second) {
            throw BadLine("duplicate node " + quoted_text(line.id));
        }
        current_ = sketch_.add_node(line.type, guid, line.name);
        Node& node = sketch_.node(current_);
        node.port_count = line.port_count;
        node.enhanced_port0 = line.enhanced_port0;
        node.info.set(node_info::kVendor, std::exchange(settings_[Key::vendor], 0));
        node.info.set(node_info::kDevice, settings_[Key::device]);
        node.info.set(node_info::kSystemGuid, std::exchange(settings_[Key::system_guid], 0));

        const Guid port_guid = std::exchange(port_guid_, std::nullopt).value_or(guid);
        if (!is_switch) return;
        // Only the ports that have a link are listed.
        for (unsigned number = 0; number <= line.port_count; ++number) {
            sketch_.add_port(current_, number, {port_guid, line.lid, line.lmc});
        }
    }

    void read(const PortLine& line) {
        if (current_ == kNone) throw BadLine("a port comes before any Switch, Ca or Rt line");
        const Node& node = sketch_.node(current_);
        if (line.number > node.port_count) return sketch_.skip_excess_port();
        Sketch::Draft& draft = node.is_switch()
                                   ? sketch_.port(current_, line.number)
                                   : sketch_.add_port(current_, line.number,
                                                      {line.guid.value_or(node.guid + line.number),
                                                       line.lid, line.lmc});
        draft.link_up(line.far_number);
        draft.port.external_number = line.external_number;
        draft.active = line.active;
        draft.allowed = {line.widths.value_or(settings_[Key::widths]),
                         line.speeds.value_or(settings_[Key::speeds]) |
                             line.extended_speeds.value_or(settings_[Key::extended_speeds])
                                 << kExtendedSpeedShift};
        far_ids_.emplace_back(&draft, line.far_id);
    }

    void finish() {
        for (const auto& [draft, id] : far_ids_) {
            if (const auto far = by_id_.find(id); far != by_id_.end())
                draft->far_node = far->second;
        }
    }

private:
    Sketch& sketch_;
    std::map<Key, std::uint64_t> bases_{{Key::adapter_guid, kFirstSimulatedAdapter},
                                        {Key::switch_guid, kFirstSimulatedSwitch},
                                        {Key::widths, kSimulatedWidths},
                                        {Key::speeds, kSimulatedSpeeds}};
    std::map<Key, std::uint64_t> settings_ = bases_;
    bool has_guid_ = false;  // a line has given the next node's
    std::optional<Guid> port_guid_;
    Index current_ = kNone;
    std::unordered_map<std::string_view, Index> by_id_;
    std::vector<std::pair<Sketch::Draft*, std::string_view>> far_ids_;
};

// The port list. It has no line for a node, and so no node's GUID or count of ports.
class ListReader {
public:
    explicit ListReader(Sketch& sketch) : sketch_(sketch) {}

    void read(const ListLine& line) {
        const auto& [type, lid, number, guid] = line.near;
        const bool is_switch = type == NodeType::fabric_switch;
        // An adapter's ports have GUIDs that count up, and a switch's share one.
        const auto [entry, is_new] =
            nodes_.try_emplace({type, is_switch ? guid : guid - number, is_switch ? "" : line.name},
                               sketch_.node_count());
        const Index index = entry->second;
        if (is_new) sketch_.add_node(type, guid, line.name);
        if (is_new && is_switch) sketch_.add_port(index, 0, {guid, lid});
        Node& node = sketch_.node(index);
        node.port_count = std::max(node.port_count, number);
        node.guid = std::min(node.guid, guid);

        Sketch::Draft& draft = sketch_.add_port(index, number, {guid, lid});
        by_port_guid_.emplace(guid, index);
        if (!line.far) return;
        draft.link_up(line.far->number);
        draft.active = line.active;
        far_guids_.emplace_back(&draft, line.far->guid);
    }

    void finish() {
        for (const auto& [draft, guid] : far_guids_) {
            const auto far = by_port_guid_.find(guid);
            if (far != by_port_guid_.end()) draft->far_node = far->second;
        }
    }

private:
    Sketch& sketch_;
    std::map<std::tuple<NodeType, Guid, std::string_view>, Index> nodes_;
    std::unordered_map<Guid, Index> by_port_guid_;
    std::vector<std::pair<Sketch::Draft*, Guid>> far_guids_;
};

// A file that was cut short may end in part of a LID.
std::string_view without_cut_number(std::string_view text) {
    const std::string_view front = text.substr(0, text.find_last_not_of("0123456789") + 1);
    return front.ends_with(" lid ") ? front : text;
}

class TextReader {
public:
    void read(std::string_view line) {
        std::visit([&](const auto& parsed) { take(parsed, line); }, parse_line(line));
    }

    Cache finish() {
        if (sketch_.node_count() == 0) {
            throw DamagedCache(
                "it is not a cache, and no line names a node as ibnetdiscover or ibsim does");
        }
        records_.finish();
        list_.finish();
        return sketch_.finish(origin_);
    }

    Sketch& sketch() { return sketch_; }

private:
    void take(const EmptyLine& /*line*/, std::string_view /*text*/) {}
    void take(const OriginLine& line, std::string_view /*text*/) { origin_ = line.node; }
    void take(const ListLine& line, std::string_view /*text*/) { list_.read(line); }
    void take(const auto& line, std::string_view /*text*/) { records_.read(line); }

    // Anything may stand above the topology.
    void take(const ForeignLine& /*line*/, std::string_view text) {
        constexpr std::size_t kMostShown = 60;
        if (sketch_.node_count() == 0) return;
        throw BadLine(quoted_text(text.substr(0, kMostShown)) +
                      " is not a node, a port or a comment");
    }

    Sketch sketch_;
    RecordReader records_{sketch_};
    ListReader list_{sketch_};
    std::optional<Guid> origin_;
};

}  // namespace

Cache read_text(std::string_view text) {
    text = without_cut_number(text);
    TextReader reader;
    std::size_t& number = reader.sketch().line_number;
    try {
        for (number = 1; !text.empty(); ++number) reader.read(take_line(text));
        return reader.finish();
    } catch (const BadLine& error) {
        throw DamagedCache("line " + std::to_string(number) + ": " + error.what());
    }
}

}  // namespace dapple::topology
