#include <dapple/tagged.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <limits>

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/core/private_data.h"
#include "dapl/events/evd.h"
#include "dapl/objects/install.h"

namespace dapple {
namespace {

constexpr DAT_UINT32 kProviderMajor = 2;
constexpr DAT_UINT32 kProviderMinor = 0;

DAT_COUNT count(std::uint64_t value) noexcept {
    return static_cast<DAT_COUNT>(std::min<std::uint64_t>(value, INT_MAX));
}

// The target is zeroed already.
void copy_name(std::span<char> target, std::string_view name) noexcept {
    name.copy(target.data(), target.size() - 1);
}

std::vector<DAT_NAMED_ATTR>& named_attributes(Ia& ia) {
    if (!ia.named_attributes.empty()) return ia.named_attributes;
    const adapter::Capabilities& can = ia.capabilities();
    const auto truth = [](bool value) { return value ? "TRUE" : "FALSE"; };
    ia.mtu_text = std::to_string(can.mtu);
    std::vector<DAT_NAMED_ATTR> all = {
        {"DAT_IB_PROVIDER_NAME", "DAPPLE"},
        {"DAT_IB_DEVICE_NAME", can.device_name.c_str()},
        {"DAT_IB_CONNECTIVITY_MODE", "DIRECT"},
        {"DAT_IB_RDMA_READ", "TRUE"},
        {"DAT_IB_TRANSPORT_MTU", ia.mtu_text.c_str()},
        {"DAT_EXTENSION_INTERFACE", "TRUE"},
        {DAT_IB_ATTR_COUNTERS, "TRUE"},
        {DAT_IB_ATTR_FETCH_AND_ADD, truth(can.atomics)},
        {DAT_IB_ATTR_CMP_AND_SWAP, truth(can.atomics)},
        {DAT_IB_ATTR_IMMED_DATA, truth(can.immediate_data)},
        {DAT_IB_ATTR_UD, truth(can.datagrams)},
        // Another registry has no such calls.
        {DAPPLE_ATTR_TAGGED, truth(ia.provider().public_handle == nullptr)},
    };
    for (const auto& [name, value] : can.attributes) all.push_back({name.c_str(), value.c_str()});
    return ia.named_attributes = std::move(all);
}

DAT_IA_ATTR ia_attributes(Ia& ia) {
    const adapter::Capabilities& can = ia.capabilities();
    const std::uint64_t queue_pairs = can.max_queue_pairs;
    DAT_IA_ATTR attributes{
        .hardware_version_major = can.hardware_version,
        .firmware_version_major = can.firmware_major,
        .firmware_version_minor = can.firmware_minor,
        .ia_address_ptr = ia.address(),
        .max_eps = count(queue_pairs),
        .max_dto_per_ep = count(can.max_queue_depth),
        .max_rdma_read_per_ep_in = count(can.max_reads_in),
        .max_rdma_read_per_ep_out = count(can.max_reads_out),
        .max_evds = count(can.max_completion_queues),
        .max_evd_qlen = Evd::kMaxLength,
        .max_iov_segments_per_dto = count(can.max_segments),
        .max_lmrs = count(can.max_regions),
        .max_lmr_block_size = static_cast<DAT_SEG_LENGTH>(std::min<std::uint64_t>(
            can.max_region_bytes, std::numeric_limits<DAT_SEG_LENGTH>::max())),
        .max_lmr_virtual_address = std::numeric_limits<std::uintptr_t>::max(),
        .max_pzs = count(can.max_domains),
        .max_message_size = can.max_message_bytes,
        .max_rdma_size = can.max_message_bytes,
        .max_rmrs = count(can.max_windows),
        .max_rmr_target_address = std::numeric_limits<std::uintptr_t>::max(),
        .max_srqs = count(can.max_shared_queues),
        .max_ep_per_srq = can.max_shared_queues != 0 ? count(queue_pairs) : 0,
        .max_recv_per_srq = count(can.max_shared_depth),
        .max_iov_segments_per_rdma_read = count(can.max_read_segments),
        .max_iov_segments_per_rdma_write = count(can.max_segments),
        .max_rdma_read_in = count(queue_pairs * can.max_reads_in),
        .max_rdma_read_out = count(queue_pairs * can.max_reads_out),
        .max_rdma_read_per_ep_in_guaranteed = DAT_TRUE,
        .max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
        .zb_supported = DAT_FALSE,
        .extension_supported = DAT_EXTENSION_IB,
        .extension_version = DAT_IB_EXTENSION_VERSION,
    };
    copy_name(attributes.adapter_name, can.device_name);
    copy_name(attributes.vendor_name, can.vendor_name);
    return attributes;
}

void fill_provider_attributes(Ia& ia, DAT_PROVIDER_ATTR& out) {
    const adapter::Capabilities& can = ia.capabilities();
    std::vector<DAT_NAMED_ATTR>& named = named_attributes(ia);
    const bool has_srqs = can.max_shared_queues != 0;
    constexpr unsigned kMemoryTypes = DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL;
    constexpr unsigned kCompletionFlags =
        DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |
        DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG |
        DAT_COMPLETION_EVD_THRESHOLD_FLAG;
    // The bits of srq_watermarks_supported, srq_info_supported and ep_recv_info_supported.
    constexpr DAT_COUNT kLowSoftAndHard = 0x111;
    constexpr DAT_COUNT kBothCounts = 0x11;
    constexpr DAT_BOOLEAN kYes = DAT_TRUE;

    DAT_PROVIDER_ATTR attributes{
        .provider_version_major = kProviderMajor,
        .provider_version_minor = kProviderMinor,
        // A registry finds the provider again by these three when the IA closes.
        .dapl_version_major = ia.provider().info.dapl_version_major,
        .dapl_version_minor = ia.provider().info.dapl_version_minor,
        .lmr_mem_types_supported = static_cast<DAT_MEM_TYPE>(kMemoryTypes),
        .iov_ownership_on_return = DAT_IOV_CONSUMER,
        .dat_qos_supported = DAT_QOS_BEST_EFFORT,
        .completion_flags_supported = static_cast<DAT_COMPLETION_FLAGS>(kCompletionFlags),
        .is_thread_safe = ia.provider().info.is_thread_safe,
        .max_private_data_size = count(std::min({can.max_connect_data, can.max_accept_data,
                                                 can.max_reject_data, PrivateDataCopy::kCapacity})),
        .supports_multipath = DAT_FALSE,
        .ep_creator = DAT_PSP_CREATES_EP_IFASKED,
        .pz_support = DAT_PZ_UNIQUE,
        .optimal_buffer_alignment = DAT_OPTIMAL_ALIGNMENT,
        .evd_stream_merging_supported = {{kYes, kYes, kYes, kYes, kYes, kYes},
                                         {kYes, kYes, kYes, kYes, kYes, kYes},
                                         {kYes, kYes, kYes, kYes, kYes, kYes},
                                         {kYes, kYes, kYes, kYes, kYes, kYes},
                                         {kYes, kYes, kYes, kYes, kYes, kYes},
                                         {kYes, kYes, kYes, kYes, kYes, kYes}},
        .srq_supported = to_dat(has_srqs),
        .srq_watermarks_supported = has_srqs ? kLowSoftAndHard : 0,
        .srq_ep_pz_difference_supported = to_dat(has_srqs),
        .srq_info_supported = has_srqs ? kBothCounts : 0,
        .ep_recv_info_supported = kBothCounts,
        .lmr_sync_req = DAT_FALSE,
        .dto_async_return_guaranteed = DAT_FALSE,
        .rdma_write_for_rdma_read_req = to_dat(can.read_needs_remote_write),
        .rdma_read_lmr_rmr_context_exposure = to_dat(can.read_needs_remote_write),
        .rmr_scope_supported = can.queue_pair_windows ? DAT_RMR_SCOPE_ANY : DAT_RMR_SCOPE_PZ,
        .is_signal_safe = DAT_FALSE,
        .ha_supported = DAT_FALSE,
        .ha_loadbalancing = DAT_HA_LB_NONE,
        .num_provider_specific_attr = count(named.size()),
        .provider_specific_attr = named.data(),
    };
    copy_name(attributes.provider_name, ia.provider().info.ia_name);
    std::memcpy(static_cast<void*>(&out), &attributes, sizeof out);  // it has a const member
}

void ia_query(DAT_IA_HANDLE handle, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
              DAT_IA_ATTR* ia_out, DAT_PROVIDER_ATTR_MASK provider_mask,
              DAT_PROVIDER_ATTR* provider_out) {
    const Locked<Ia> ia(handle);
    require_argument((ia_mask & ~DAT_IA_FIELD_ALL) == 0, 3);
    require_argument(ia_mask == 0 || ia_out != nullptr, 4);
    // Programs pass wider masks than the provider's fields, and OFA DAPL lets them.
    require_argument(provider_mask == 0 || provider_out != nullptr, 6);

    if (provider_mask != 0) fill_provider_attributes(*ia, *provider_out);
    if (ia_mask != 0) *ia_out = ia_attributes(*ia);
    store_if_wanted(async_evd, ia->async_evd_handle());
}

}  // namespace

void install_ia_query_call(DAT_PROVIDER& table) { table.ia_query_func = kGuarded<ia_query>; }

}  // namespace dapple
