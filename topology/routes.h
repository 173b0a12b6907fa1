#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "topology/fabric.h"
#include "topology/guid_index.h"
#include "topology/path.h"

namespace dapple::topology {

// Paths through a fabric, for one thread at a time. It keeps nothing of the Fabric itself.
//
// A cache has no forwarding tables, so a path has the lowest MTU and the lowest rate of all the
// shortest routes. The first lookup from a switch's hosts searches the switches, and later ones
// read the result.
class Routes {
public:
    // A port that paths start and end at, and the one of its LIDs to use.
    struct End {
        Index station;
        Lid lid;
    };

    Routes() = default;
    explicit Routes(const Fabric& fabric);

    // Empty if no port has that name, or, for a LID, if several have.
    std::optional<End> by_lid(Lid lid) const;
    std::optional<End> by_gid(Gid gid) const;
    std::optional<End> by_guid(Guid port) const { return by_gid({.guid = port}); }

    // Empty unless active links and switches join the two.
    std::optional<Path> path(End source, End destination);

private:
    // A stretch of a route, or the worst of several that are equally long. What is unknown is 0,
    // and so stays unknown.
    struct Stretch {
        std::uint32_t rate_mbps = UINT32_MAX;
        std::uint16_t mtu = UINT16_MAX;
        std::uint16_t hops = 0;

        Stretch then(Stretch next) const;
    };
    static constexpr std::uint16_t kUnreached = UINT16_MAX;

    struct Link {
        Index to;
        Stretch stretch;
    };

    struct Switch {
        std::vector<Link> links;     // to other switches
        std::vector<Stretch> reach;  // to every switch; empty until needed
    };

    struct Station {
        std::uint64_t prefix;  // 0 if it is unknown
        Stretch own;           // the port alone
        Stretch access;        // the port and its link, if it has one
        Index port;
        Index to_switch = kNone;
        Index to_port = kNone;  // another station's, if two adapters share a cable
        Lid lid;
        std::uint8_t packet_lifetime;
    };

    // What a link needs of each of its ports. Links lead all over the fabric, and these are small
    // enough to stay in the processor's cache meanwhile, as the ports are not.
    struct Side {
        Stretch own;
        Index remote;     // none unless the port is active
        Index at_switch;  // none for an adapter's
    };
    using Sides = std::span<const Side>;

    std::vector<Side> add_switches(const Fabric& fabric);
    static std::optional<Stretch> link_of(Sides sides, Index port);
    void add_station(const Port& port, Index index, Sides sides);
    void add_lids(const Port& port, Index station);
    std::optional<Stretch> between(Index source, Index destination);
    const std::vector<Stretch>& reach_from(Index start);

    std::vector<Switch> switches_;
    std::vector<Station> stations_;
    std::vector<Index> station_of_lid_;
    GuidIndex station_of_guid_;
    std::size_t reach_bytes_ = 0;
};

}  // namespace dapple::topology
