#include "adapter/network/interfaces.h"

#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdio>
#include <memory>

#include "base/fd.h"
#include "base/kernel.h"
#include "base/small_files.h"

namespace dapple::network {
namespace {

unsigned length_of_mask(const sockaddr* mask) noexcept {
    unsigned length = 0;
    SocketAddress bits = SocketAddress::from(mask).value_or(SocketAddress());
    for (const std::uint8_t byte : bits.host_bytes()) length += std::popcount(byte);
    return length;
}

struct Route {
    std::array<char, IF_NAMESIZE> interface {};
    unsigned mask = UINT_MAX;  // or its length
    unsigned flags = 0;
    unsigned metric = 0;
};

// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the kernel wrote it.
Route parse_route(const std::string& line, sa_family_t family) noexcept {
    Route route;
    const int fields =
        family == AF_INET
            ? std::sscanf(line.c_str(), "%15s %*x %*x %x %*d %*d %u %x", route.interface.data(),
                          &route.flags, &route.metric, &route.mask)
            : std::sscanf(line.c_str(), "%*s %x %*s %*x %*s %x %*x %*x %x %15s", &route.mask,
                          &route.metric, &route.flags, route.interface.data());
    return fields == 4 ? route : Route{};
}
// NOLINTEND(bugprone-unchecked-string-to-number-conversion)

}  // namespace

std::string InterfaceAddress::subnet() const {
    return prefix_of(address, prefix_length).host_text() + '/' + std::to_string(prefix_length);
}

std::vector<InterfaceAddress> interface_addresses() {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0) {
        throw_if_shortage("getifaddrs");
        return {};
    }
    const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, &::freeifaddrs);
    std::vector<InterfaceAddress> all;
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        const auto address = SocketAddress::from(entry->ifa_addr);
        if (!address) continue;
        const auto has = [entry](unsigned flag) { return (entry->ifa_flags & flag) != 0; };
        all.push_back({entry->ifa_name, *address, length_of_mask(entry->ifa_netmask), has(IFF_UP),
                       has(IFF_RUNNING), has(IFF_LOOPBACK)});
    }
    std::ranges::stable_sort(all, {}, [](const InterfaceAddress& each) {
        return std::pair(each.address.family() != AF_INET, each.address.is_link_local());
    });
    return all;
}

std::string default_route_interface(sa_family_t family) {
    const char* table = family == AF_INET ? "net/route" : "net/ipv6_route";
    std::string best;
    unsigned best_metric = UINT_MAX;
    for (const std::string& line : lines_of(kernel::in_own_thread(table))) {
        const Route route = parse_route(line, family);
        if (route.mask == 0 && (route.flags & RTF_UP) != 0 && route.metric < best_metric) {
            best = route.interface.data();
            best_metric = route.metric;
        }
    }
    return best;
}

// Asks the driver, since /sys may show another network namespace's interfaces.
bool is_bridge(const std::string& interface) noexcept {
    const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
    ifreq request{};
    interface.copy(request.ifr_name, IF_NAMESIZE - 1);
    request.ifr_data = reinterpret_cast<char*>(&driver);
    return ::ioctl(socket.get(), SIOCETHTOOL, &request) == 0 &&
           std::string_view(driver.driver) == "bridge";
}

SocketAddress prefix_of(SocketAddress address, unsigned length) noexcept {
    for (std::uint8_t& byte : address.host_bytes()) {
        const unsigned kept = std::min(length, 8U);
        byte &= 0xff00 >> kept;
        length -= kept;
    }
    return address;
}

}  // namespace dapple::network
