#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>
#include <variant>

#include "topology/fabric.h"

// What one line of a text topology says. Names are views of the line.
namespace dapple::topology::text {

// "Switch 36 "S-0008f10500200b50" # "leaf" base port 0 lid 9 lmc 0"
struct NodeLine {
    NodeType type;
    std::uint8_t port_count;
    std::string_view id;
    std::string_view name;
    bool enhanced_port0 = false;
    Lid lid = 0;
    std::uint8_t lmc = 0;
};

// "[1](2c90300080e85) "S-0008f10500108bba"[27] # lid 17 lmc 0 "leaf" lid 7 4xQDR"
struct PortLine {
    std::uint8_t number;
    std::uint8_t external_number = 0;
    std::optional<Guid> guid = {};
    std::string_view far_id = {};
    std::uint8_t far_number = 1;
    Lid lid = 0;  // the first on the line, which on a switch's is the far end's
    std::uint8_t lmc = 0;
    // ibnetdiscover tells how the link runs, and ibsim is told what each end allows.
    std::optional<LinkModes> active = {};
    std::optional<unsigned> widths = {};
    std::optional<unsigned> speeds = {};
    std::optional<unsigned> extended_speeds = {};
};

// "CA 134 1 0x7cfe9003003b4bde 4x EDR - SW 1719 10 0x7cfe9003009ce5b0 ( 'o0001' - 'leaf' )"
struct ListLine {
    struct End {
        NodeType type;
        Lid lid;
        std::uint8_t number;
        Guid guid;  // the port's
    };

    End near;
    LinkModes active = {};
    std::optional<End> far = {};
    std::string_view name = {};
};

// "caguid=0x2c90300080e84", which holds for the next node, or ibsim's "width=2", for all that
// follow.
struct SettingLine {
    enum class Key : std::uint8_t {
        vendor,
        device,
        system_guid,
        adapter_guid,
        switch_guid,
        router_guid,
        widths,
        speeds,
        extended_speeds,
    };

    Key key;
    std::uint64_t value;
    bool is_relative = false;  // to the last that was not
    std::optional<Guid> port_guid = {};
};

// "# Initiated from node 0002c90300080e84 port 0002c90300080e85"
struct OriginLine {
    Guid node;
};

struct EmptyLine {};    // or a comment, a heading, a warning or a bare prompt
struct ForeignLine {};  // which does not even begin like one of these

using Line =
    std::variant<EmptyLine, ForeignLine, NodeLine, PortLine, ListLine, SettingLine, OriginLine>;

class BadLine : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

Line parse_line(std::string_view line);

}  // namespace dapple::topology::text
