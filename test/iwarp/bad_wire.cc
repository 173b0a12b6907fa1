#include "test/iwarp/bad_wire.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <random>

namespace dapple::test {
namespace {

constexpr const char* kTunnels = "/dev/net/tun";

using Packet = std::vector<std::uint8_t>;

int plug_into(const Network& network, const std::string& address) {
    const int end = network.inside([] {
        const int tunnel = open(kTunnels, O_RDWR | O_CLOEXEC | O_NONBLOCK);
        ifreq request{};
        std::strcpy(request.ifr_name, "wire");
        request.ifr_flags = IFF_TUN | IFF_NO_PI;
        REQUIRE(ioctl(tunnel, TUNSETIFF, &request) == 0);
        return tunnel;
    });
    network.run("ip address add " + address + "/24 dev wire; ip link set wire up");
    return end;
}

template <typename Header>
std::uint16_t checksum(const Header& header, std::uint32_t sum) {
    std::array<std::uint16_t, sizeof header / 2> words{};
    std::memcpy(words.data(), &header, sizeof header);
    for (const std::uint16_t word : words) sum += word;
    while (sum > UINT16_MAX) sum = (sum & UINT16_MAX) + (sum >> 16);
    return ~sum;
}

// It keeps the segment's sequence number, which is the one that the receiver expects.
void turn_into_reset(Packet& packet) {
    struct {
        iphdr ip;
        tcphdr tcp;
    } reset{};
    std::memcpy(&reset, packet.data(), sizeof reset);
    reset.ip.tot_len = htons(sizeof reset);
    reset.ip.check = reset.tcp.check = 0;
    reset.ip.check = checksum(reset.ip, 0);
    reset.tcp.doff = sizeof reset.tcp / 4;
    reset.tcp.rst = 1;
    const std::array addresses = {reset.ip.saddr, reset.ip.daddr};
    const std::uint16_t pseudo_header =
        ~checksum(addresses, htons(IPPROTO_TCP) + htons(sizeof reset.tcp));
    reset.tcp.check = checksum(reset.tcp, pseudo_header);
    packet.resize(sizeof reset);
    std::memcpy(packet.data(), &reset, sizeof reset);
}

}  // namespace

bool BadWire::is_possible() {
    const int tunnel = open(kTunnels, O_RDWR | O_CLOEXEC);
    return tunnel >= 0 && close(tunnel) == 0;
}

BadWire::BadWire(const Network& here, const Network& there)
    : ends_{plug_into(here, "10.79.0.1"), plug_into(there, "10.79.0.2")} {
    carrier_.emplace([this] {
        carry();
        return DAT_SUCCESS;
    });
}

BadWire::~BadWire() {
    stopping_ = true;
    carrier_.reset();
    for (const int end : ends_) close(end);
}

void BadWire::carry() {
    constexpr std::size_t kMtu = 1500;
    std::mt19937 random(kMtu);
    std::multimap<std::uint64_t, std::pair<int, Packet>> due;
    while (!stopping_) {
        std::array<pollfd, 2> watched = {{{ends_[0], POLLIN}, {ends_[1], POLLIN}}};
        poll(watched.data(), watched.size(), 1);
        for (const int from : {0, 1}) {
            Packet packet(kMtu);
            const ssize_t size = read(ends_[from], packet.data(), packet.size());
            if (size <= 0) continue;
            packet.resize(size);
            if (from == 0) {
                bytes_until_cut -= size;
                if (packet.size() == kMtu && (bytes_until_reset -= size) < 0) {
                    bytes_until_reset = kNever;
                    turn_into_reset(packet);
                }
            }
            if (bytes_until_cut < 0 || random() % 100 < loss_percent) {
                ++dropped;
            } else {
                due.insert(
                    {now_us() + random() % (longest_delay_us + 1), {ends_[1 - from], packet}});
            }
        }
        for (; !due.empty() && due.begin()->first <= now_us(); due.erase(due.begin())) {
            const auto& [end, packet] = due.begin()->second;
            if (write(end, packet.data(), packet.size()) < 0) ++dropped;
        }
    }
}

}  // namespace dapple::test
