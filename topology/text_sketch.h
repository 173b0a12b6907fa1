#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "topology/cache.h"

namespace dapple::topology::text {

// A fabric as far as a text has described it, in any order. Its calls throw BadLine.
class Sketch {
public:
    struct Address {
        Guid guid;
        Lid lid = 0;
        std::uint8_t lmc = 0;
    };

    // A port. It does not move.
    struct Draft {
        void link_up(std::uint8_t far_port);

        Port port;
        std::size_t line_number;
        Index far_node = kNone;                // none if the text lacks it
        std::uint8_t far_number = 0;           // 0 if there is no link
        std::optional<LinkModes> active = {};  // or else the best that both ends allow
        LinkModes allowed = {};
        Index place = kNone;  // in the finished fabric
    };

    Index node_count() const { return nodes_.size(); }
    Index add_node(NodeType type, Guid guid, std::string_view name);
    Node& node(Index index) { return nodes_[index].node; }

    Draft& add_port(Index node, std::uint8_t number, Address address);
    Draft& port(Index node, std::uint8_t number) { return *find_port(node, number); }
    void skip_excess_port() { ++skipped_.excess_ports; }

    // The origin is the first node, unless one has that GUID.
    Cache finish(std::optional<Guid> origin);

    std::size_t line_number = 0;  // of what is being added, or of a fault that finish() finds

private:
    struct Entry {
        Node node;
        std::size_t line_number;
        std::vector<Draft*> ports = {};  // in order of number
    };

    Draft* find_port(Index node, std::uint8_t number) const;
    void check_guids();
    void place(const Entry& entry, Fabric& fabric);
    void connect(const Draft& draft, Fabric& fabric);

    std::deque<Entry> nodes_;
    std::deque<Draft> ports_;
    Skipped skipped_;
};

}  // namespace dapple::topology::text
