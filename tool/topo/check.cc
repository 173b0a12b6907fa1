#include <algorithm>
#include <map>
#include <ostream>

#include "tool/topo/actions.h"
#include "tool/topo/words.h"
#include "topology/cache.h"

namespace dapple::topo {
namespace {

using namespace topology;

std::uint32_t link_rate(const Fabric& fabric, const Port& port, const Port& peer) {
    return std::min(fabric.active_modes(port).rate_mbps(), fabric.active_modes(peer).rate_mbps());
}

bool has_rate(const Fabric& fabric, const Port& port, const Port& peer) {
    return fabric.active_modes(port).is_known() && fabric.active_modes(peer).is_known();
}

// Links to hosts and links between switches often differ by design.
bool joins_switches(const Fabric& fabric, const Port& port, const Port& peer) {
    return fabric.node_of(port).is_switch() && fabric.node_of(peer).is_switch();
}

// The commonest among the active links of one kind; of equals, the highest.
std::uint32_t usual_rate(const Fabric& fabric, bool between_switches) {
    std::map<std::uint32_t, std::size_t, std::greater<>> counts;
    for (const Port& port : fabric.ports) {
        const Port* peer = fabric.peer_of(port);
        if (peer != nullptr && port.state() == PortState::active && has_rate(fabric, port, *peer) &&
            joins_switches(fabric, port, *peer) == between_switches) {
            ++counts[link_rate(fabric, port, *peer)];
        }
    }
    const auto most = std::ranges::max_element(counts, {}, [](auto& each) { return each.second; });
    return most == counts.end() ? 0 : most->first;
}

class Checker {
public:
    Checker(const Cache& cache, bool fully_cabled, std::ostream& out)
        : fabric_(cache.fabric), skipped_(cache.skipped), fully_cabled_(fully_cabled), out_(out) {}

    std::size_t count_faults() {
        if (skipped_.any()) fault("incomplete") << skipped_.summary() << '\n';
        for (const Node& node : fabric_.nodes) check_node(node);
        return faults_;
    }

private:
    std::ostream& fault(const char* kind) {
        ++faults_;
        return out_ << kind << ": ";
    }

    void check_node(const Node& node) {
        // An adapter's other ports may be on another subnet, but a switch reports all of its own.
        if (node.is_switch() && node.ports_found <= node.port_count) {
            fault("incomplete") << node_text(node) << " has records for " << node.ports_found
                                << " of its " << node.port_count + 1 << " ports\n";
        }
        std::string unlinked;
        for (const Port& port : fabric_.ports_of(node)) {
            if (port.number == 0) continue;
            if (const Port* peer = fabric_.peer_of(port)) {
                if (&port < peer) check_link(port, *peer);
            } else if (port.remote == kNone && port.state() == PortState::down) {
                unlinked += ' ' + std::to_string(port.number);
            } else {
                fault("incomplete") << port_text(fabric_, port) << " is in state "
                                    << state_text(port.state()) << ", but its far end is unknown\n";
            }
        }
        // A port with no cable and one with a dead cable look alike.
        if (!unlinked.empty()) {
            (fully_cabled_ ? fault("down") : out_ << "down or unused: ")
                << node_text(node) << " ports" << unlinked << '\n';
        }
    }

    void check_link(const Port& port, const Port& peer) {
        const auto link_fault = [&](const char* kind) -> std::ostream& {
            return fault(kind) << port_text(fabric_, port) << " to " << port_text(fabric_, peer);
        };
        if (port.state() != PortState::active || peer.state() != PortState::active) {
            link_fault("down") << " is in states " << state_text(port.state()) << " and "
                               << state_text(peer.state()) << '\n';
            return;
        }
        if (!has_rate(fabric_, port, peer)) return;
        const std::uint32_t rate = link_rate(fabric_, port, peer);
        const std::uint32_t usual =
            joins_switches(fabric_, port, peer) ? usual_switch_rate_ : usual_host_rate_;
        const LinkModes possible = fabric_.possible_modes(port) & fabric_.possible_modes(peer);
        if (rate >= possible.rate_mbps() && rate >= usual) return;

        link_fault("slow") << " runs at " << modes_text(fabric_.active_modes(port)) << ", "
                           << gbps_text(rate) << " Gb/s; ";
        if (rate < possible.rate_mbps()) {
            out_ << "both ends allow " << modes_text(possible) << '\n';
        } else {
            out_ << "the usual for such links is " << gbps_text(usual) << '\n';
        }
    }

    const Fabric& fabric_;
    const Skipped& skipped_;
    const bool fully_cabled_;
    std::ostream& out_;
    const std::uint32_t usual_host_rate_ = usual_rate(fabric_, false);
    const std::uint32_t usual_switch_rate_ = usual_rate(fabric_, true);
    std::size_t faults_ = 0;
};

}  // namespace

void check(const Options& options, std::ostream& out) {
    const Cache cache = load_cache(options.cache);
    const std::size_t faults = Checker(cache, options.fully_cabled, out).count_faults();
    out << census_text(cache.fabric) << ", faults: " << faults << '\n' << std::flush;
    if (faults > 0) throw std::runtime_error("the fabric has faults");
}

}  // namespace dapple::topo
