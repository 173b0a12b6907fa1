#include "soft_adapter/iwarp/sockets/socket.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "base/sanitizer.h"

namespace dapple::soft::iwarp {
namespace {

void set_option(const Fd& socket, int level, int name, int value) noexcept {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

}  // namespace

void tune(const Fd& socket, std::chrono::seconds peer_timeout) noexcept {
    // Bytes that wait longer than this leave the caches. It does not limit those in flight.
    constexpr int kMostUnsent = 25;  // TCP_NOTSENT_LOWAT, since Linux 3.12
    set_option(socket, IPPROTO_TCP, kMostUnsent, 512 * 1024);

    // The kernel's timers may run an eighth late, so this aims at 7/8 of the time-out.
    const int budget = static_cast<int>(peer_timeout.count() * 7 / 8);
    const int idle = std::max(1, budget / 3);
    const int interval = std::max(1, budget / 6);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, std::max(1, (budget - idle) / interval));

    // Since Linux 6.15. Without it, probes of a closed window slow to one in two minutes.
    constexpr int kLongestRetransmitPause = 44;  // TCP_RTO_MAX_MS
    set_option(socket, IPPROTO_TCP, kLongestRetransmitPause, std::min(interval, 120) * 1000);
}

void tune_for_peer(const Fd& socket) noexcept {
    if (!network::local_address(socket).same_host(network::remote_address(socket))) return;
    constexpr std::string_view kReno = "reno";
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, kReno.data(), kReno.size());
}

int take_error(const Fd& socket) noexcept {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    return error;
}

std::chrono::microseconds round_trip_time(const Fd& socket) noexcept {
    // glibc's tcp_info ends before tcpi_min_rtt, which Linux has had since 4.6.
    constexpr std::size_t kSmoothed = offsetof(tcp_info, tcpi_rtt) / sizeof(std::uint32_t);
    constexpr std::size_t kShortest = 37;
    std::array<std::uint32_t, kShortest + 1> info{};
    socklen_t size = sizeof info;
    ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, info.data(), &size);
    return std::chrono::microseconds(info[size == sizeof info ? kShortest : kSmoothed]);
}

int undelivered_bytes(const Fd& socket) noexcept {
    int bytes = 0;
    return ::ioctl(socket.get(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

Delivery check_delivery(const Fd& socket, std::chrono::seconds peer_timeout) noexcept {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (undelivered_bytes(socket) == 0 ||
        ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0) {
        return Delivery::complete;
    }
    const std::chrono::milliseconds silence(info.tcpi_last_ack_recv);
    // A peer whose window is closed is asked seldom, so its silence alone proves nothing.
    const bool asked_in_vain = info.tcpi_retransmits != 0 || info.tcpi_probes > 1;
    return asked_in_vain && silence > peer_timeout - 2 * delivery_check_period(peer_timeout)
               ? Delivery::hopeless
               : Delivery::under_way;
}

bool send_whole(const Fd& socket, std::span<const std::byte> bytes) noexcept {
    sanitizer::released_to_peer();
    return ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) ==
           static_cast<ssize_t>(bytes.size());
}

}  // namespace dapple::soft::iwarp
