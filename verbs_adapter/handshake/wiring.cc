#include "verbs_adapter/handshake/wiring.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/settings.h"

namespace dapple::verbs::handshake {
namespace {

// Neither is in the messages, so both are as OFA DAPL has them.
constexpr std::uint32_t kFirstPacketNumber = 1;
constexpr std::uint8_t kVersion8Mtu = IBV_MTU_2048;

constexpr std::uint8_t kAckTimer = 20;  // the code for 4.3 s

// On RoCE a GID is an IP address, and both ends must have the same sort.
enum class Family : std::uint8_t { ipv4, link_local, ipv6 };

Family family_of(const Gid& gid) noexcept {
    const auto address = std::bit_cast<in6_addr>(gid);
    if (IN6_IS_ADDR_V4MAPPED(&address)) return Family::ipv4;
    return IN6_IS_ADDR_LINKLOCAL(&address) ? Family::link_local : Family::ipv6;
}

bool is_roce(const ibv_port_attr& port) noexcept {
    return port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

PathEnds ends_of(const End& own, const End& peer) noexcept {
    return {std::bit_cast<ibv_gid>(own.gid), std::bit_cast<ibv_gid>(peer.gid)};
}

std::uint16_t find_partition(const Device& device) {
    const auto wanted = device.site().partition;
    if (!wanted) return 0;
    if (const auto index = device.pkey_index(*wanted)) return *index;
    log_caution("DAPL_IB_PKEY is %#x, which the port does not have; using its first partition",
                *wanted);
    return 0;
}

[[noreturn]] void throw_gid_problem(const std::string& problem) {
    throw Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE,
                problem + ". 'ibv_devinfo -v' lists a port's GIDs, and " +
                    settings::kGidIndex.name + " picks one.");
}

}  // namespace

Wiring::Wiring(Device& device, std::uint32_t datagram_key)
    : device_(device),
      datagram_key_(datagram_key),
      gid_index_(settings::number(settings::kGidIndex)),
      partition_index_(find_partition(device)) {}

End Wiring::end_at(std::uint8_t gid_index, const ibv_port_attr& port) const {
    const auto gid = device_.gid_at(gid_index);
    if (!gid) throw_gid_problem("the RDMA port has no GID " + std::to_string(gid_index));
    return {.lid = port.lid,
            .gid = std::bit_cast<Gid>(*gid),
            .mtu = device_.usable_mtu(port),
            .wants_grh = !is_roce(port) && device_.wants_grh(port)};
}

End Wiring::offer() const { return end_at(gid_index_, device_.query_port()); }

ibv_ah_attr Wiring::address_of(const End& peer, bool is_global) const noexcept {
    const SiteSettings& site = device_.site();
    return {.grh = {.dgid = std::bit_cast<ibv_gid>(peer.gid),
                    .sgid_index = gid_index_,
                    .hop_limit = site.hop_limit,
                    .traffic_class = site.traffic_class},
            .dlid = peer.lid,
            .sl = site.service_level,
            .is_global = is_global,
            .port_num = device_.port().number};
}

// Our own choice if it suits, since both ends usually have the same. Else version 2 of RoCE, which
// can be routed. A caller with a link-local GID uses its first, at index 0, so we take our first
// link-local one whatever its version.
std::uint8_t Wiring::gid_index_for(const End& caller, const ibv_port_attr& port) const {
    if (!is_roce(port)) return gid_index_;
    const Family family = family_of(caller.gid);
    const auto suits = [&](int index) {
        const auto gid = device_.gid_at(index);
        return gid && family_of(std::bit_cast<Gid>(*gid)) == family;
    };
    if (suits(gid_index_)) return gid_index_;

    std::optional<std::uint8_t> first;
    for (int index = 0; index < std::min(port.gid_tbl_len, UINT8_MAX + 1); ++index) {
        if (!suits(index)) continue;
        if (family == Family::link_local || device_.is_roce_v2(index)) return index;
        if (!first) first = index;
    }
    return first.value_or(gid_index_);
}

Route Wiring::route_between(std::uint8_t gid_index, const End& peer,
                            const ibv_port_attr& port) const {
    const SiteSettings& site = device_.site();
    End own = end_at(gid_index, port);
    if (is_roce(port) && family_of(own.gid) != family_of(peer.gid)) {
        throw_gid_problem("a peer's GID is of another address family than this port's");
    }
    own.mtu = std::min(own.mtu, peer.mtu != 0 ? peer.mtu : site.mtu.value_or(kVersion8Mtu));
    Route route{own, address_of(peer, is_roce(port) || own.wants_grh || peer.wants_grh)};
    route.address.grh.sgid_index = gid_index;
    return route;
}

// Both queue pairs must have one MTU. This side is the first to know both ports, so it chooses.
Route Wiring::route_to_caller(const End& caller, bool has_asked_sa) const {
    const ibv_port_attr port = device_.query_port();
    Route route = route_between(gid_index_for(caller, port), caller, port);
    if (const auto path =
            device_.paths().find(ends_of(route.own, caller), port, caller.lid, has_asked_sa)) {
        // A caller of version 8 would not hear of a smaller one.
        if (caller.mtu != 0 && path->mtu_code != 0) {
            route.own.mtu = std::min(route.own.mtu, path->mtu_code);
        }
        adopt(*path, route);
    }
    return route;
}

Route Wiring::route_to_listener(const End& listener, bool has_asked_sa) const {
    const ibv_port_attr port = device_.query_port();
    Route route = route_between(gid_index_, listener, port);
    if (const auto path =
            device_.paths().find(ends_of(route.own, listener), port, listener.lid, has_asked_sa)) {
        adopt(*path, route);
    }
    return route;
}

// Only InfiniBand has an SA, and there both routes start from our own choice of GID.
Wiring::SaQuery Wiring::ask_sa(const End& peer, std::function<void()> on_done) const noexcept {
    if (!device_.paths().is_enabled()) return nullptr;
    try {
        return device_.paths().ask_sa(ends_of(offer(), peer), device_.query_port(),
                                      std::move(on_done));
    } catch (const std::exception&) {
        return nullptr;
    }
}

// What the path does not tell is left to the two ports. A rate of 0 is their own.
void Wiring::adopt(const topology::Path& path, Route& route) const {
    if (path.mtu_code != 0 && route.own.mtu > path.mtu_code) {
        return device_.paths().note_overruled();
    }
    route.address.static_rate = path.rate_code;
    route.is_cached = true;
}

void Wiring::initialize(ibv_qp& queue_pair) const {
    const bool has_atomics = device_.limits().atomic_cap != IBV_ATOMIC_NONE;
    const unsigned access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                            (has_atomics ? unsigned{IBV_ACCESS_REMOTE_ATOMIC} : 0);
    modify(queue_pair,
           {.qp_state = IBV_QPS_INIT,
            .qkey = datagram_key_,
            .qp_access_flags = access,
            .pkey_index = partition_index_,
            .port_num = device_.port().number},
           IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
               (queue_pair.qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
}

void Wiring::connect(ibv_qp& queue_pair, const Route& route, const End& peer,
                     ReadLimits reads) const {
    const SiteSettings& site = device_.site();
    ibv_qp_attr receiving{.qp_state = IBV_QPS_RTR,
                          .path_mtu = static_cast<ibv_mtu>(route.own.mtu),
                          .rq_psn = kFirstPacketNumber,
                          .dest_qp_num = peer.queue,
                          .ah_attr = route.address,
                          .max_dest_rd_atomic = reads.in,
                          .min_rnr_timer = site.not_ready_timer};
    constexpr int kReceiving = IBV_QP_STATE | IBV_QP_PATH_MTU | IBV_QP_RQ_PSN | IBV_QP_DEST_QPN |
                               IBV_QP_AV | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    try {
        modify(queue_pair, receiving, kReceiving);
    } catch (const std::system_error&) {
        if (!route.is_cached) throw;
        receiving.ah_attr.static_rate = IBV_RATE_MAX;
        modify(queue_pair, receiving, kReceiving);
        device_.paths().discard(ends_of(route.own, peer), "the device refuses its rate");
    }
    modify(queue_pair,
           {.qp_state = IBV_QPS_RTS,
            .sq_psn = kFirstPacketNumber,
            .max_rd_atomic = std::min(reads.out, peer.reads_in),
            .timeout = site.ack_timer.value_or(kAckTimer),
            .retry_cnt = site.ack_retries,
            .rnr_retry = site.not_ready_retries},
           IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
               IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
}

void Wiring::activate_datagrams(ibv_qp& queue_pair) const {
    initialize(queue_pair);
    modify(queue_pair, {.qp_state = IBV_QPS_RTR}, IBV_QP_STATE);
    modify(queue_pair, {.qp_state = IBV_QPS_RTS}, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

}  // namespace dapple::verbs::handshake
