#include "verbs_adapter/diagnosis/interfaces.h"

#include <strings.h>

#include <algorithm>
#include <functional>
#include <sstream>

#include "adapter/error.h"
#include "base/address_parser.h"
#include "base/kernel.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "base/small_files.h"
#include "base/spelling.h"

namespace dapple::verbs {

using network::InterfaceAddress;

std::vector<InterfaceAddress> routable_addresses() {
    std::vector<InterfaceAddress> found = network::interface_addresses();
    std::erase_if(found, std::not_fn(&InterfaceAddress::is_routable));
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
SocketAddress socket_address(const std::optional<SocketAddress>& preferred,
                             network::Families families) {
    std::vector<InterfaceAddress> entries = routable_addresses();
    entries.push_back({.interface = "lo", .address = SocketAddress::loopback(), .is_up = true});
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
    if (entries.size() == 1) return network::address_without_ipv4(families);
    const auto is_ipoib = [](const auto& entry) { return entry.interface.starts_with("ib"); };
    std::stable_partition(entries.begin(), entries.end() - 1, std::not_fn(is_ipoib));
    return entries.front().address;
}

}  // namespace dapple::verbs
