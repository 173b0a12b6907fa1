#pragma once

#include <chrono>
#include <span>

#include "adapter/network/tcp_sockets.h"
#include "base/fd.h"

// TCP sockets as the transport wants them.
namespace dapple::soft::iwarp {

// Bounds what waits to be sent, and has the kernel find out when an idle peer has vanished.
void tune(const Fd& socket, std::chrono::seconds peer_timeout) noexcept;

// For a connected socket. Within a host there is no network to share or to model, and pacing, as
// BBR does, only costs time. So there it chooses Reno, which every user may.
void tune_for_peer(const Fd& socket) noexcept;

// The pending error, or 0.
int take_error(const Fd& socket) noexcept;

// The shortest that the kernel has seen.
std::chrono::microseconds round_trip_time(const Fd& socket) noexcept;

// Written and not yet acknowledged.
int undelivered_bytes(const Fd& socket) noexcept;

// Keep-alives stop while there is data to send, so then we must look for ourselves. The kernel's
// own TCP_USER_TIMEOUT would also give up on a live peer that is slow to read.
enum class Delivery : std::uint8_t { complete, under_way, hopeless };
Delivery check_delivery(const Fd& socket, std::chrono::seconds peer_timeout) noexcept;

// Checking this often finds a vanished peer within the time-out.
constexpr std::chrono::milliseconds delivery_check_period(std::chrono::seconds peer_timeout) {
    return std::chrono::milliseconds(peer_timeout) / 8;
}

// For the first bytes of a stream, which a socket always has room for. False if it has failed.
bool send_whole(const Fd& socket, std::span<const std::byte> bytes) noexcept;

}  // namespace dapple::soft::iwarp
