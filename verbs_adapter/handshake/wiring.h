#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "verbs_adapter/connection/connection_manager.h"
#include "verbs_adapter/device/device.h"
#include "verbs_adapter/handshake/message.h"

namespace dapple::verbs::handshake {

// The way to one peer.
struct Route {
    End own;  // as the peer is to see this end, less what the queue pair adds
    ibv_ah_attr address;
    bool is_cached;
};

// Over sockets OFA DAPL does not tell its Q_Key, and its datagrams would vanish without a sign.
inline bool can_be_addressed(const End& peer) noexcept {
    return !peer.datagram || peer.datagram_key != 0;
}

// Works out a queue pair's attributes from the two ends, the site's settings and the fabric cache.
// This is the work that rdma_cm leaves to the kernel and the subnet administrator.
class Wiring : NonMovable {
public:
    Wiring(Device& device, std::uint32_t datagram_key);

    Device& device() const noexcept { return device_; }
    std::uint32_t datagram_key() const noexcept { return datagram_key_; }

    // What a caller says of its port.
    End offer() const;
    // The way to a peer by its LID and GID alone, from the port that offer() describes.
    ibv_ah_attr address_of(const End& peer, bool is_global) const noexcept;
    // These two throw, with advice, if no GID of this port can reach the peer's.
    Route route_to_caller(const End& caller, bool has_asked_sa) const;
    Route route_to_listener(const End& listener, bool has_asked_sa) const;

    // Comes before either route: see CachedPaths::ask_sa(). Also null if the query cannot start.
    using SaQuery = std::unique_ptr<CachedPaths::SaQuery>;
    SaQuery ask_sa(const End& peer, std::function<void()> on_done) const noexcept;

    // From the reset state to the one that takes receives.
    void initialize(ibv_qp& queue_pair) const;
    // From there to the one that sends.
    void connect(ibv_qp& queue_pair, const Route& route, const End& peer, ReadLimits reads) const;
    void activate_datagrams(ibv_qp& queue_pair) const;

private:
    End end_at(std::uint8_t gid_index, const ibv_port_attr& port) const;
    std::uint8_t gid_index_for(const End& caller, const ibv_port_attr& port) const;
    Route route_between(std::uint8_t gid_index, const End& peer, const ibv_port_attr& port) const;
    void adopt(const topology::Path& path, Route& route) const;

    Device& device_;
    const std::uint32_t datagram_key_;
    const std::uint8_t gid_index_;
    const std::uint16_t partition_index_;
};

}  // namespace dapple::verbs::handshake
