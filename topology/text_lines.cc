#include "topology/text_lines.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <tuple>
#include <utility>

#include "base/plain_text.h"
#include "base/quoting.h"

namespace dapple::topology::text {
namespace {

// A cache counts a switch's ports, with its port 0, in one byte.
constexpr unsigned kLastPort = 254;
constexpr unsigned kMostLmcBits = 7;
constexpr unsigned kAllWidths = 31;
constexpr unsigned kAllSpeeds = 7;
constexpr unsigned kAllExtendedSpeeds = 15;

// Not those of <cctype>, which follow the host program's locale.
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_letter(char letter) { return (letter | ' ') >= 'a' && (letter | ' ') <= 'z'; }

// The length of a terminal's escape sequence, such as grep --color leaves, or 0.
std::size_t leading_colour(std::string_view text) {
    if (!text.starts_with("\x1b[")) return 0;
    return std::min(text.find_first_not_of("0123456789;", 2), text.size() - 1) + 1;
}

// Takes a line apart from the left. It passes over blanks and colours.
class Cursor {
public:
    explicit Cursor(std::string_view text) : rest_(text) { skip(0); }

    std::string_view rest() const { return rest_; }
    bool at_digit() const { return !rest_.empty() && is_digit(rest_.front()); }

    bool take(std::string_view mark) {
        if (!rest_.starts_with(mark)) return false;
        skip(mark.size());
        return true;
    }
    void expect(std::string_view mark) {
        if (!take(mark)) fail('\'' + std::string(mark) + '\'');
    }

    std::string_view letters() {
        return take_front(std::ranges::find_if_not(rest_, is_letter) - rest_.begin());
    }
    std::string_view word() {
        std::size_t length = 0;
        while (length != rest_.size() && leading_blank(rest_.substr(length)) == 0) ++length;
        return take_front(length);
    }
    std::string_view quoted(const char* what) {
        const std::size_t end = rest_.find('"', 1);
        if (!rest_.starts_with('"') || end == rest_.npos) fail(what + std::string(" in quotes"));
        return take_front(end + 1).substr(1, end - 1);
    }

    // In decimal, or in hex after "0x".
    std::uint64_t number(const char* what, std::uint64_t least, std::uint64_t most, int base = 10) {
        const bool is_marked = leading(rest_, {"0x", "0X"}) != 0;
        std::uint64_t value = 0;
        const auto [end, error] = std::from_chars(rest_.begin() + (is_marked ? 2 : 0), rest_.end(),
                                                  value, is_marked ? 16 : base);
        if (error != std::errc() || value < least || value > most) {
            fail(most == UINT64_MAX
                     ? what
                     : what + (" from " + std::to_string(least)) + " to " + std::to_string(most));
        }
        skip(end - rest_.begin());
        return value;
    }
    Guid guid() { return number("a GUID", 0, UINT64_MAX, 16); }
    Lid lid() { return number("a LID", 0, kLastUnicastLid); }
    std::uint8_t port() { return number("a port's number", 1, kLastPort); }

    // What follows '#'. Nothing else may be left.
    std::string_view comment() {
        if (!rest_.empty() && !take("#")) fail("the end of the line");
        return rest_;
    }

    [[noreturn]] void fail(const std::string& expected) const {
        constexpr std::size_t kMostShown = 30;
        throw BadLine("expected " + expected + " but " +
                      (rest_.empty() ? "the line ends"
                                     : "found " + quoted_text(rest_.substr(0, kMostShown))));
    }

private:
    std::string_view take_front(std::size_t length) {
        const std::string_view front = rest_.substr(0, length);
        skip(length);
        return front;
    }
    void skip(std::size_t length) {
        do {
            rest_.remove_prefix(length);
        } while ((length = leading_blank(rest_) + leading_colour(rest_)) != 0);
    }

    std::string_view rest_;
};

// A name may hold any character, even a quote, so it runs from a comment's first to its last.
struct Comment {
    explicit Comment(std::string_view text) : before(text), after(text) {
        const std::size_t first = text.find('"');
        const std::size_t last = text.rfind('"');
        if (first == text.npos) return;
        before = text.substr(0, first);
        name = text.substr(first + 1, first == last ? text.npos : last - first - 1);
        after = text.substr(first == last ? text.size() : last + 1);
    }

    std::string_view before;
    std::optional<std::string_view> name;
    std::string_view after;
};

// Leaves `words` just behind it.
bool find_word(Cursor& words, std::string_view wanted) {
    while (!words.rest().empty()) {
        if (words.word() == wanted && words.at_digit()) return true;
    }
    return false;
}

template <typename Record>
void read_lid(std::string_view text, Record& record) {
    Cursor words(text);
    if (!find_word(words, "lid")) return;
    record.lid = words.lid();
    if (words.take("lmc")) record.lmc = words.number("an LMC", 0, kMostLmcBits);
}

// What has a name that we do not know, such as "???", is unknown. A cache cannot tell FDR10 from
// QDR, or XDR from NDR.
LinkModes modes_named(std::string_view width, std::string_view speed) {
    if (speed == "FDR10") speed = "QDR";
    if (speed == "XDR") speed = "NDR";
    LinkModes modes;
    for (const Width& each : kWidths) {
        if (width == std::to_string(each.lanes)) modes.widths = each.bit;
    }
    for (const Speed& each : kSpeeds) {
        if (speed == each.name) modes.speeds = each.bit;
    }
    return modes;
}

// Such as "4xQDR".
LinkModes modes_in(std::string_view text) {
    for (Cursor words(text); !words.rest().empty();) {
        const std::string_view word = words.word();
        const std::size_t times = word.find_first_of("xX");
        if (is_digit(word.front()) && times != word.npos) {
            return modes_named(word.substr(0, times), word.substr(times + 1));
        }
    }
    return {};
}

std::string_view without_trailing_blanks(std::string_view text) {
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

NodeLine node_line(Cursor& line, NodeType type) {
    NodeLine node{type, static_cast<std::uint8_t>(line.number("a count of ports", 1, kLastPort))};
    node.id = line.quoted("the node's id");
    const Comment comment(line.comment());
    // ibsim and old releases put no quotes around it.
    std::string_view bare = comment.before;
    for (const char* next : {" enhanced port ", " base port ", " port 0 ", " lid ", " lmc "}) {
        bare = bare.substr(0, bare.find(next));
    }
    node.name = comment.name.value_or(bare.empty() ? node.id : without_trailing_blanks(bare));
    node.enhanced_port0 = comment.after.find("enhanced port 0") != comment.after.npos;
    read_lid(comment.after, node);
    return node;
}

// What follows a port's number: "]", and then "[ext 6]" in the grouped form, and a GUID.
std::pair<std::uint8_t, std::optional<Guid>> port_suffixes(Cursor& line) {
    std::pair<std::uint8_t, std::optional<Guid>> found;
    line.expect("]");
    if (line.take("[ext")) {
        found.first = line.number("an external port's number", 0, UINT8_MAX);
        line.expect("]");
    }
    if (line.take("(")) {
        found.second = line.guid();
        line.expect(")");
    }
    return found;
}

PortLine port_line(Cursor& line) {
    PortLine port{line.port()};
    std::tie(port.external_number, port.guid) = port_suffixes(line);
    port.far_id = line.quoted("the far node's id");
    if (line.take("[")) {
        port.far_number = line.port();
        port_suffixes(line);
    }
    for (;;) {
        if (line.take("w=")) {
            port.widths = line.number("a mask of widths", 1, kAllWidths);
        } else if (line.take("s=")) {
            const unsigned speeds = line.number("a mask of speeds", 0, kAllSpeeds);
            port.speeds = speeds != 0 ? speeds : modes_named("", "QDR").speeds;
        } else if (line.take("e=")) {
            port.extended_speeds = line.number("a mask of speeds", 0, kAllExtendedSpeeds);
        } else {
            break;
        }
    }
    const Comment comment(line.comment());
    read_lid(comment.before, port);
    // ibnetdiscover always names the far end or a LID, even if it leaves out the rate.
    if (Cursor words(comment.after); comment.name || find_word(words, "lid")) {
        port.active = modes_in(comment.after);
    }
    return port;
}

std::optional<NodeType> listed_type(std::string_view word) {
    if (word == "SW") return NodeType::fabric_switch;
    if (word == "CA") return NodeType::adapter;
    return word == "RT" ? std::optional(NodeType::router) : std::nullopt;
}

ListLine::End listed_end(Cursor& line, NodeType type) {
    return {type, line.lid(), line.port(), line.guid()};
}

ListLine list_line(Cursor& line, NodeType type) {
    ListLine listed{listed_end(line, type)};
    const std::string_view width = line.word();
    listed.active = modes_named(width.substr(0, width.find_first_of("xX")), line.word());
    if (line.take("-")) {
        const auto far_type = listed_type(Cursor(line).letters());
        if (!far_type) line.fail("SW, CA or RT");
        line.letters();
        listed.far = listed_end(line, *far_type);
        line.expect("(");
    }
    const std::string_view names = line.rest();
    const std::size_t end = listed.far ? names.find("' - '", 1) : names.rfind('\'');
    if (!names.starts_with('\'') || end == 0 || end == names.npos) {
        line.fail(listed.far ? "two names in single quotes" : "a name in single quotes");
    }
    listed.name = names.substr(1, end - 1);
    return listed;
}

std::optional<SettingLine> setting_line(Cursor& line, std::string_view name) {
    using enum SettingLine::Key;
    struct Known {
        std::string_view name;
        SettingLine::Key key;
        std::uint64_t most = UINT64_MAX;
    };
    static constexpr std::array<Known, 10> kKnown{
        {{"vendid", vendor, 0xffffff},
         {"devid", device, 0xffff},
         {"sysimgguid", system_guid},
         {"caguid", adapter_guid},
         {"hcaguids", adapter_guid},
         {"switchguid", switch_guid},
         {"rtguid", router_guid},
         {"width", widths, kAllWidths},
         {"speed", speeds, kAllSpeeds},
         {"extspeed", extended_speeds, kAllExtendedSpeeds}}};
    if (name == "switchguids") name = "switchguid";
    const auto known = std::ranges::find(kKnown, name, &Known::name);
    const bool is_relative = line.take("+");
    if (known == kKnown.end() || !(line.take("=") || is_relative)) return std::nullopt;

    SettingLine setting{known->key, line.number("a number", 0, known->most), is_relative};
    if (line.take("(")) {
        setting.port_guid = line.guid();
        line.expect(")");
    }
    line.comment();
    return setting;
}

// The headings of the grouped form, and what ibnetdiscover and a shell add to a terminal.
bool is_aside(std::string_view line) {
    const bool is_prompt =
        std::string_view("$#%>").find(without_trailing_blanks(line).back()) != line.npos &&
        line.find('"') == line.npos;
    return leading(line, {"Chassis ", "Non-Chassis Nodes", "Hostname:", "ibwarn:", "src/",
                          "libibnetdisc/", "../", "./", "pdebug"}) != 0 ||
           is_prompt;
}

}  // namespace

Line parse_line(std::string_view text) {
    Cursor line(text);
    text = line.rest();
    if (text.empty()) return EmptyLine{};
    if (line.take("#")) {
        if (!line.take("Initiated from node")) return EmptyLine{};
        const auto guid = parse_guid("0x" + std::string(line.word()));
        return guid ? Line(OriginLine{*guid}) : EmptyLine{};
    }
    // A prompt may begin with a bracket too, and then with the time.
    if (line.take("[")) {
        Cursor ahead = line;
        while (ahead.at_digit()) ahead.take(ahead.rest().substr(0, 1));
        if (line.at_digit() && !ahead.take(":")) return port_line(line);
        return is_aside(text) ? Line(EmptyLine{}) : ForeignLine{};
    }

    const std::string_view word = line.letters();
    if (line.at_digit()) {
        if (word == "Switch") return node_line(line, NodeType::fabric_switch);
        if (word == "Ca" || word == "Hca") return node_line(line, NodeType::adapter);
        if (word == "Rt") return node_line(line, NodeType::router);
        if (const auto type = listed_type(word)) return list_line(line, *type);
    }
    if (text.starts_with("@[") || text.starts_with("do ") ||
        ((word == "include" || word == "module") && text.find('"') != text.npos)) {
        throw BadLine(
            "ibsim's aliases, modules, includes and commands are not read; run ibnetdiscover on "
            "the simulated fabric");
    }
    if (const auto setting = setting_line(line, word)) return *setting;
    return is_aside(text) ? Line(EmptyLine{}) : ForeignLine{};
}

}  // namespace dapple::topology::text
