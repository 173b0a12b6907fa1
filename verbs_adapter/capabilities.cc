#include "verbs_adapter/capabilities.h"

#include <algorithm>
#include <limits>
#include <sstream>

#include "verbs_adapter/queues/lane.h"

namespace dapple::verbs {
namespace {

// Bytes in network order, as groups of four hex digits between colons.
std::string grouped_hex(std::span<const std::byte> bytes) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string text;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (i != 0 && i % 2 == 0) text += ':';
        const auto byte = std::to_integer<unsigned>(bytes[i]);
        text += {kDigits[byte / 16], kDigits[byte % 16]};
    }
    return text;
}

std::string vendor_name(std::uint32_t oui) {
    std::ostringstream text;
    text.exceptions(std::ios::badbit);
    text << "OUI 0x" << std::hex << oui;
    return text.str();
}

std::uint32_t count(int value) { return std::max(value, 0); }

}  // namespace

adapter::Capabilities capabilities_of(const Device& device, const ConnectionManager& manager) {
    const ibv_device_attr& limits = device.limits();
    const ibv_port_attr port = device.query_port();
    ibv_gid gid{};
    loaded::ibv_query_gid(device.context(), device.port().number, 0, &gid);

    std::uint32_t firmware_major = 0;
    std::uint32_t firmware_minor = 0;
    char dot = 0;
    std::istringstream(limits.fw_ver) >> firmware_major >> dot >> firmware_minor;

    const auto has = [&](unsigned flags) { return (limits.device_cap_flags & flags) != 0; };
    // Some programs ask for 50,000, whatever the device.
    constexpr std::uint32_t kDepthOnAnyDevice = 1 << 16;
    // Connection messages carry these in one byte, and 255 has a meaning of its own.
    constexpr int kMostReads = std::numeric_limits<std::uint8_t>::max() - 1;
    const bool has_windows = has(IBV_DEVICE_MEM_WINDOW);
    const PrivateDataLimits private_data = manager.private_data_limits();

    return {
        .device_name = device.port().device,
        .vendor_name = vendor_name(limits.vendor_id),
        .hardware_version = limits.hw_ver,
        .firmware_major = firmware_major,
        .firmware_minor = firmware_minor,
        .max_queue_pairs = count(limits.max_qp),
        .max_queue_depth = std::max(device.most_hardware_depth(), kDepthOnAnyDevice),
        .max_segments = count(limits.max_sge),
        .max_read_segments = count(limits.max_sge_rd > 0 ? limits.max_sge_rd : 1),
        .max_reads_in = count(std::min(limits.max_qp_rd_atom, kMostReads)),
        .max_reads_out = count(std::min(limits.max_qp_init_rd_atom, kMostReads)),
        .max_completion_queues = count(limits.max_cq),
        .max_domains = count(limits.max_pd),
        .max_regions = count(limits.max_mr),
        .max_region_bytes = limits.max_mr_size,
        .max_windows = has_windows ? count(limits.max_mw) : 0,
        .max_shared_queues = count(limits.max_srq),
        .max_shared_depth = count(limits.max_srq_wr),
        .max_message_bytes = port.max_msg_sz,
        .mtu = 128U << device.usable_mtu(port),
        .lane_buffers = Lane::kBuffers,
        .lane_buffer_bytes = Lane::kBufferBytes,
        .max_connect_data = private_data.connect,
        .max_accept_data = private_data.accept,
        .max_reject_data = private_data.reject,
        .atomics = limits.atomic_cap != IBV_ATOMIC_NONE,
        .immediate_data = !device.is_iwarp(),
        .datagrams = !device.is_iwarp(),
        .queue_pair_windows =
            has_windows && has(IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B),
        .read_needs_remote_write = device.is_iwarp(),
        .qualifiers_wrap = manager.qualifiers_wrap(),
        .attributes =
            {
                {"DAT_IB_NODE_GUID", grouped_hex(std::as_bytes(std::span(&limits.node_guid, 1)))},
                {"DAT_IB_GID", grouped_hex(std::as_bytes(std::span(gid.raw)))},
                {"DAT_IB_PORT_STATUS", port.state == IBV_PORT_ACTIVE ? "ACTIVE" : "DOWN"},
                {"DAT_IB_PORT_NUMBER", std::to_string(device.port().number)},
                {"DAPPLE_DRIVER", device.driver().name},
                {"DAPPLE_CONNECTION_MANAGER", manager.name()},
                {"DAPPLE_REQUIRES_GRH", requires_grh(port) ? "TRUE" : "FALSE"},
            },
    };
}

}  // namespace dapple::verbs
