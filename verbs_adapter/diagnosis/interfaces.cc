#include "verbs_adapter/diagnosis/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <strings.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <sstream>

#include "adapter/error.h"
#include "base/address_parser.h"
#include "base/fd.h"
#include "base/kernel.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "base/small_files.h"
#include "base/spelling.h"

namespace dapple::verbs {

std::vector<InterfaceAddress> interface_addresses() {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0) {
        throw_if_shortage("getifaddrs");
        return {};
    }
    const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, &::freeifaddrs);

    std::vector<InterfaceAddress> found;
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        const auto address = SocketAddress::from(entry->ifa_addr);
        if (!address || (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
        const auto* ipv6 = reinterpret_cast<const sockaddr_in6*>(address->get());
        if (address->family() == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr)) continue;
        found.push_back({entry->ifa_name, *address, (entry->ifa_flags & IFF_UP) != 0});
    }
    std::ranges::stable_partition(
        found, [](const auto& entry) { return entry.address.family() == AF_INET; });
    return found;
}

bool has_ipv6_address(const std::string& interface) {
    // Each line ends with the name of an address's interface.
    return std::ranges::any_of(
        lines_of(kernel::in_own_thread("net/if_inet6")),
        [&](const std::string& line) { return line.ends_with(' ' + interface); });
}

// A stock dat.conf names many interfaces that do not exist, and each would wait for a name server.
std::vector<SocketAddress> addresses_named(const std::string& name) {
    if (const auto address = parse_address(name)) return {*address};
    std::vector<SocketAddress> found;
    for (const std::string& line : lines_of("/etc/hosts")) {
        std::istringstream words(line.substr(0, line.find('#')));
        words.exceptions(std::ios::badbit);  // or a failed allocation would pass for the end
        std::string word;
        words >> word;
        const auto address = parse_address(word);
        while (address && words >> word) {
            if (::strcasecmp(word.c_str(), name.c_str()) == 0) found.push_back(*address);
        }
    }
    return found;
}

// Like OFA DAPL, it takes IPoIB only for want of anything else, so that the two agree on a host's
// address.
SocketAddress socket_address(const std::optional<SocketAddress>& preferred) {
    std::vector<InterfaceAddress> entries = interface_addresses();
    entries.push_back({"lo", SocketAddress::loopback(), true});
    std::erase_if(entries, [](const InterfaceAddress& entry) {
        return entry.address.family() != AF_INET || !entry.is_up;
    });
    if (const std::string wanted = settings::text(settings::kSocketInterface); !wanted.empty()) {
        std::vector<std::string> names;
        for (const InterfaceAddress& entry : entries) {
            if (entry.interface == wanted) return entry.address;
            names.push_back(entry.interface);
        }
        throw Error(DAT_INVALID_ADDRESS, DAT_NO_SUBTYPE,
                    settings::kSocketInterface.name + (" is " + quoted_text(wanted)) +
                        ", which is not up or has no IPv4 address" + nearest_hint(wanted, names) +
                        ". 'ip address' lists the others.");
    }
    if (preferred) return *preferred;
    const auto is_ipoib = [](const auto& entry) { return entry.interface.starts_with("ib"); };
    std::stable_partition(entries.begin(), entries.end() - 1, std::not_fn(is_ipoib));
    return entries.front().address;
}

}  // namespace dapple::verbs
