#include "verbs_adapter/rdma_cm/cached_route.h"

#include <infiniband/sa.h>

#include "base/byte_order.h"
#include "verbs_adapter/rdma_cm/messages.h"
#include "verbs_adapter/rdma_core/librdmacm.h"

namespace dapple::verbs::rdma_cm {
namespace {

// With the selector in a path record's top two bits.
constexpr std::uint8_t exactly(std::uint8_t code) noexcept { return 2 << 6 | code; }

ibv_path_record record_of(const topology::Path& path, const rdma_ib_addr& ends,
                          const SiteSettings& site, bool is_global) noexcept {
    // The kernel adds a global route header where a record has a hop limit.
    return {
        .dgid = ends.dgid,
        .sgid = ends.sgid,
        .dlid = BigEndian(path.dlid).raw(),
        .slid = BigEndian(path.slid).raw(),
        .flowlabel_hoplimit = BigEndian<std::uint32_t>(is_global ? site.hop_limit : 0).raw(),
        .tclass = is_global ? site.traffic_class : std::uint8_t{0},
        .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
        .pkey = ends.pkey,
        .qosclass_sl = BigEndian<std::uint16_t>(site.service_level).raw(),
        .mtu = exactly(path.mtu_code),
        .rate = exactly(path.rate_code),
        .packetlifetime = exactly(path.packet_lifetime),
    };
}

}  // namespace

std::optional<PathEnds> set_cached_route(rdma_cm_id& id, Device& device) {
    if (!device.paths().is_enabled()) return std::nullopt;
    const ibv_port_attr port = device.query_port();
    if (port.link_layer != IBV_LINK_LAYER_INFINIBAND) return std::nullopt;

    const rdma_ib_addr& address = id.route.addr.addr.ibaddr;
    const PathEnds ends{address.sgid, address.dgid};
    const auto path = device.paths().find_whole(ends, port, device.site().mtu);
    if (!path) return std::nullopt;

    // The kernel takes a record only with exactly these flags.
    ibv_path_data data{
        .flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
        .path = record_of(*path, address, device.site(), device.wants_grh(port))};
    if (loaded::rdma_set_option(&id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof data) ==
        0) {
        return ends;
    }
    device.paths().discard(ends, "the kernel refuses it");
    return std::nullopt;
}

// A refusal for want of a listener does not count. It is common while a job starts, which is just
// when the subnet administrator must be spared.
bool may_blame_route(const rdma_cm_event& event) noexcept {
    switch (event.event) {
        case RDMA_CM_EVENT_ROUTE_ERROR:
        case RDMA_CM_EVENT_CONNECT_ERROR:
            return true;
        case RDMA_CM_EVENT_UNREACHABLE:
            return event.status < 0;  // a positive one is the peer's own word
        case RDMA_CM_EVENT_REJECTED:
            return event.status != kConsumerReject && event.status != kNoListener;
        default:
            return false;
    }
}

}  // namespace dapple::verbs::rdma_cm
