#include "topology/routes.h"

#include <algorithm>

#include "topology/resident.h"

namespace dapple::topology {
namespace {

// A process looks up paths from its own ports, and so keeps one or two searches. This bounds the
// memory of a tool that asks about every pair, and still holds all the leaves of a full fat tree
// of 36-port switches.
constexpr std::size_t kMostReachBytes = 10 << 20;

constexpr Index kAmbiguous = kNone - 1;
constexpr unsigned kMostLmc = 7;

// A port 0 has no cable, whatever a cache says.
bool is_active(const Port& port) { return port.number != 0 && port.state() == PortState::active; }

}  // namespace

Routes::Stretch Routes::Stretch::then(Stretch next) const {
    return {std::min(rate_mbps, next.rate_mbps), std::min(mtu, next.mtu),
            static_cast<std::uint16_t>(hops + next.hops)};
}

// Empty unless traffic can cross it.
std::optional<Routes::Stretch> Routes::link_of(Sides sides, Index port) {
    const Index peer = sides[port].remote;
    if (peer == kNone || peer == port || sides[peer].remote != port) return std::nullopt;
    return sides[port].own.then(sides[peer].own).then({.hops = 1});
}

Routes::Routes(const Fabric& fabric) {
    const std::vector<Side> sides = add_switches(fabric);
    std::size_t ends = 0;
    for (const Node& node : fabric.nodes) ends += node.is_switch() ? 1 : node.ports_found;
    stations_.reserve(ends);
    station_of_guid_ = GuidIndex(ends);

    for (const Port& port : fabric.ports) {
        const Index index = fabric.index_of(port);
        if (fabric.is_end(port)) {
            // A switch's port 0 is inside it, and need not report a state.
            if (port.number == 0 || is_active(port)) add_station(port, index, sides);
        } else if (const auto link = link_of(sides, index)) {
            const Index to = sides[port.remote].at_switch;
            if (to != kNone) switches_[sides[index].at_switch].links.push_back({to, *link});
        }
    }
}

// Returns the side of every port. A fabric's ports lie in the order of their nodes.
std::vector<Routes::Side> Routes::add_switches(const Fabric& fabric) {
    std::vector<Side> sides;
    reserve_resident(sides, fabric.ports.size());
    for (const Node& node : fabric.nodes) {
        const Index at_switch = node.is_switch() ? switches_.size() : kNone;
        if (node.is_switch()) switches_.emplace_back().links.reserve(node.ports_found);
        for (const Port& port : fabric.ports_of(node)) {
            const LinkModes modes = fabric.active_modes(port);
            const Stretch own{modes.is_known() ? modes.rate_mbps() : 0,
                              static_cast<std::uint16_t>(port.mtu())};
            sides.push_back({own, is_active(port) ? port.remote : kNone, at_switch});
        }
    }
    return sides;
}

void Routes::add_station(const Port& port, Index index, Sides sides) {
    // Of ports that share a GUID, the first has the station.
    if (!station_of_guid_.insert({port.guid}, stations_.size())) return;
    add_lids(port, stations_.size());
    const Side& side = sides[index];
    Station& station = stations_.emplace_back(Station{
        .prefix = port.info.get(port_info::kGidPrefix),
        .own = side.own,
        .access = side.own,
        .port = index,
        .to_switch = side.at_switch,
        .lid = port.lid,
        .packet_lifetime = static_cast<std::uint8_t>(port.info.get(port_info::kSubnetTimeout))});
    if (const auto link = link_of(sides, index)) {
        station.access = *link;
        station.to_switch = sides[side.remote].at_switch;
        station.to_port = side.remote;
    }
}

void Routes::add_lids(const Port& port, Index station) {
    if (port.lid == 0 || port.lmc > kMostLmc) return;
    const unsigned end = std::min(port.lid + (1U << port.lmc), kLastUnicastLid + 1U);
    if (station_of_lid_.size() < end) station_of_lid_.resize(end, kNone);
    for (unsigned lid = port.lid; lid < end; ++lid) {
        station_of_lid_[lid] = station_of_lid_[lid] == kNone ? station : kAmbiguous;
    }
}

std::optional<Routes::End> Routes::by_lid(Lid lid) const {
    if (lid >= station_of_lid_.size() || station_of_lid_[lid] >= kAmbiguous) return std::nullopt;
    return End{station_of_lid_[lid], lid};
}

std::optional<Routes::End> Routes::by_gid(Gid gid) const {
    const Index index = station_of_guid_.find({gid.guid});
    if (index == kNone) return std::nullopt;
    const Station& station = stations_[index];
    const bool may_differ = gid.prefix == Gid::kLinkLocal || station.prefix == 0;
    if (!may_differ && gid.prefix != station.prefix) return std::nullopt;
    return End{index, station.lid};
}

std::optional<Path> Routes::path(End source, End destination) {
    const auto route = between(source.station, destination.station);
    if (!route) return std::nullopt;
    return Path{.slid = source.lid,
                .dlid = destination.lid,
                .hops = route->hops,
                .mtu_bytes = route->mtu,
                .rate_mbps = route->rate_mbps,
                .mtu_code = route->mtu != 0 ? mtu_code(route->mtu) : std::uint8_t{0},
                .rate_code = route->rate_mbps != 0 ? rate_code(route->rate_mbps) : std::uint8_t{0},
                .packet_lifetime =
                    route->hops == 0 ? std::uint8_t{0} : stations_[source.station].packet_lifetime};
}

std::optional<Routes::Stretch> Routes::between(Index source, Index destination) {
    const Station& from = stations_[source];
    const Station& to = stations_[destination];
    if (source == destination) return from.own;
    if (from.to_port == to.port) return from.access;
    if (from.to_switch == kNone || to.to_switch == kNone) return std::nullopt;
    const Stretch middle = reach_from(from.to_switch)[to.to_switch];
    if (middle.hops == kUnreached) return std::nullopt;
    return from.access.then(middle).then(to.access);
}

const std::vector<Routes::Stretch>& Routes::reach_from(Index start) {
    if (!switches_[start].reach.empty()) return switches_[start].reach;

    // Breadth first, so every shortest route to a switch is seen before any that goes on from it.
    std::vector<Stretch> reach(switches_.size(), {.hops = kUnreached});
    std::vector<Index> queue = {start};
    reach[start] = {};
    for (std::size_t next = 0; next < queue.size(); ++next) {
        const Stretch so_far = reach[queue[next]];
        for (const Link& link : switches_[queue[next]].links) {
            const Stretch route = so_far.then(link.stretch);
            Stretch& known = reach[link.to];
            if (known.hops == kUnreached) {
                known = route;
                queue.push_back(link.to);
            } else if (known.hops == route.hops) {
                known = known.then({route.rate_mbps, route.mtu});
            }
        }
    }

    const std::size_t bytes = reach.size() * sizeof(Stretch);
    if (reach_bytes_ + bytes > kMostReachBytes) {
        for (Switch& each : switches_) each.reach = std::vector<Stretch>();
        reach_bytes_ = 0;
    }
    reach_bytes_ += bytes;
    return switches_[start].reach = std::move(reach);
}

}  // namespace dapple::topology
