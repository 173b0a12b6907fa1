#include "soft_adapter/iwarp/sockets/interface.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "adapter/error.h"
#include "base/address_parser.h"
#include "base/fd.h"
#include "base/kernel.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "base/spelling.h"

namespace dapple::soft::iwarp {
namespace {

struct Candidate {
    std::string interface;
    SocketAddress address;
    bool loopback;
};

// Lower is better: DAT programs expect IPv4, and a link-local address reaches least.
int rank_of(const SocketAddress& address) noexcept {
    if (address.family() == AF_INET) return 0;
    const auto* full = reinterpret_cast<const sockaddr_in6*>(address.get());
    return IN6_IS_ADDR_LINKLOCAL(&full->sin6_addr) ? 2 : 1;
}

// The addresses of the interfaces that are up, best first.
std::vector<Candidate> list_candidates() {
    ifaddrs* first = nullptr;
    checked(::getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, &::freeifaddrs);
    std::vector<Candidate> all;
    for (int rank = 0; rank <= 2; ++rank) {
        for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
            const auto address = SocketAddress::from(entry->ifa_addr);
            if (!address || (entry->ifa_flags & IFF_UP) == 0 || rank_of(*address) != rank) continue;
            all.push_back({entry->ifa_name, *address, (entry->ifa_flags & IFF_LOOPBACK) != 0});
        }
    }
    return all;
}

// The interface of the IPv4 default route with the lowest metric, or "".
std::string default_route_interface() {
    const std::unique_ptr<FILE, int (*)(FILE*)> table(
        std::fopen(kernel::in_own_thread("net/route").c_str(), "re"), &std::fclose);
    std::string best;
    unsigned best_metric = UINT_MAX;
    std::array<char, 256> line{};
    while (table && std::fgets(line.data(), line.size(), table.get()) != nullptr) {
        std::array<char, IF_NAMESIZE> name{};
        unsigned flags = 0;
        unsigned metric = 0;
        unsigned mask = 0;
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote it.
        const int fields = std::sscanf(line.data(), "%15s %*x %*x %x %*d %*d %u %x", name.data(),
                                       &flags, &metric, &mask);
        if (fields == 4 && mask == 0 && (flags & RTF_UP) != 0 && metric < best_metric) {
            best = name.data();
            best_metric = metric;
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

SocketAddress find_wanted(const std::vector<Candidate>& candidates, const std::string& wanted) {
    const auto address = parse_address(wanted);
    std::vector<std::string> choices;
    std::string names;
    for (const Candidate& candidate : candidates) {
        if (address ? candidate.address.same_host(*address) : candidate.interface == wanted) {
            return candidate.address;
        }
        choices.insert(choices.end(), {candidate.interface, candidate.address.host_text()});
        const std::string name = ' ' + quoted_text(candidate.interface);
        if (names.find(name) == std::string::npos) names += name;
    }
    throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE,
                std::string(settings::kTcpInterface.name) + " is " + quoted_text(wanted) +
                    ", but no interface that is up and has an address goes by that" +
                    nearest_hint(wanted, choices) + ". Unset it, or set it to one of:" + names);
}

}  // namespace

void require_an_address() {
    if (!list_candidates().empty()) return;
    throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE,
                "no network interface is up and has an IP address. Run 'ip link set lo up' for TCP "
                "within this host, or use dapple-shm.");
}

SocketAddress choose_address(std::string_view wanted) {
    std::vector<Candidate> candidates = list_candidates();
    if (!wanted.empty()) return find_wanted(candidates, std::string(wanted));

    std::erase_if(candidates,
                  [](const Candidate& each) { return each.address.family() != AF_INET; });
    const std::string routed = default_route_interface();
    for (const Candidate& candidate : candidates) {
        if (candidate.interface == routed) return candidate.address;
    }
    for (const Candidate& candidate : candidates) {
        if (!candidate.loopback && !is_bridge(candidate.interface)) return candidate.address;
    }
    return SocketAddress::loopback();
}

}  // namespace dapple::soft::iwarp
