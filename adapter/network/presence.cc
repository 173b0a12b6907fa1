#include "adapter/network/presence.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "adapter/error.h"
#include "adapter/network/interface_list.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "base/spelling.h"

namespace dapple::network {
namespace {

using Candidates = std::vector<InterfaceAddress>;

Candidates those_up() {
    Candidates all = interface_addresses();
    std::erase_if(all, [](const InterfaceAddress& each) { return !each.is_up; });
    return all;
}

std::optional<SocketAddress> usual_of(Candidates candidates, sa_family_t family) {
    std::erase_if(candidates, [&](const InterfaceAddress& each) {
        return each.address.family() != family || each.address.is_link_local() ||
               (family == AF_INET6 && each.is_loopback);
    });
    if (candidates.empty()) return std::nullopt;
    auto found = std::ranges::find(candidates, default_route_interface(family),
                                   &InterfaceAddress::interface);
    if (found == candidates.end()) {
        found = std::ranges::find_if(candidates, [](const InterfaceAddress& each) {
            return !each.is_loopback && !is_bridge(each.interface);
        });
    }
    return found != candidates.end() ? std::optional(found->address) : std::nullopt;
}

SocketAddress ipv6_or_loopback(const Candidates& candidates, Families families) {
    const auto found = families == Families::ipv4 ? std::nullopt : usual_of(candidates, AF_INET6);
    return found.value_or(SocketAddress::loopback());
}

SocketAddress usual_address(const Candidates& candidates, Families families) {
    const auto ipv4 = usual_of(candidates, AF_INET);
    return ipv4 ? *ipv4 : ipv6_or_loopback(candidates, families);
}

// The list's order decides, except among addresses that are of less use.
SocketAddress preferred_address(const Candidates& taken, const InterfaceList& list,
                                Families families) {
    const auto drawbacks = [&](const InterfaceAddress& each) {
        return std::tuple(each.address.is_link_local(),
                          families == Families::ipv4 && each.address.family() != AF_INET,
                          !each.has_carrier, list.place_of(each), each.is_loopback);
    };
    return std::ranges::min_element(taken, {}, drawbacks)->address;
}

[[noreturn]] void refuse_list(std::string_view text, const std::string& fault,
                              const Candidates& candidates) {
    std::string names;
    for (const InterfaceAddress& each : candidates) {
        if (each.address.is_link_local()) continue;
        names += ' ' + quoted_text(each.interface) + " (" + each.subnet() + ')';
    }
    constexpr std::size_t kMostShown = 200;
    throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE,
                settings::kTcpInterface.name + (" is " + quoted_text(text.substr(0, kMostShown))) +
                    ", but " + fault + ". Unset it, or set it to one of:" + names);
}

InterfaceList parse_list(std::string_view text, const Candidates& candidates) try {
    return InterfaceList(text);
} catch (const std::invalid_argument& error) {
    refuse_list(text, error.what(), candidates);
}

Presence present_on(const SocketAddress& own, const Candidates& others) {
    Presence presence{own, {own}};
    for (const InterfaceAddress& each : others) {
        if (each.is_routable() && !each.address.same_host(own)) {
            presence.optional.push_back(each.address);
        }
    }
    return presence;
}

Presence narrowed_presence(std::string_view text, const Candidates& all, Families families) {
    const InterfaceList list = parse_list(text, all);
    Candidates taken = all;
    std::erase_if(taken, [&](const InterfaceAddress& each) { return !list.place_of(each); });
    if (!list.has_preferences()) return present_on(usual_address(taken, families), taken);
    if (!taken.empty()) return present_on(preferred_address(taken, list, families), taken);

    std::vector<std::string> choices;
    for (const InterfaceAddress& each : all) {
        choices.insert(choices.end(), {each.interface, each.address.host_text()});
    }
    refuse_list(
        text,
        "no interface that is up and has an address matches that" + nearest_hint(text, choices),
        all);
}

}  // namespace

Presence choose_presence(std::string_view list, Families families) {
    const Candidates all = those_up();
    Presence presence = list.empty() ? present_on(usual_address(all, families), all)
                                     : narrowed_presence(list, all, families);
    presence.is_everywhere = list.empty();
    // Callers on this host fall back on it.
    const SocketAddress loopback = SocketAddress::loopback();
    if (!presence.own.same_host(loopback)) presence.required.push_back(loopback);
    return presence;
}

Presence everywhere(const SocketAddress& own) {
    Presence presence = present_on(own, those_up());
    presence.is_everywhere = true;
    return presence;
}

SocketAddress address_without_ipv4(Families families) {
    return ipv6_or_loopback(those_up(), families);
}

void require_an_address() {
    if (!those_up().empty()) return;
    throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE,
                "no network interface is up and has an IP address. Run 'ip link set lo up' for TCP "
                "within this host, or use dapple-shm.");
}

}  // namespace dapple::network
