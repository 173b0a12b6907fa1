// dat_ia_query: 2.0's attributes, less those that it added.

#include <algorithm>
#include <cstring>

#include "dapl/dat1/exports.h"
#include "dapl/dat1/segments.h"

namespace dapple::dat1 {
namespace {

template <typename To, typename From>
void copy_array(To& to, const From& from) noexcept {
    static_assert(sizeof to == sizeof from);
    std::memcpy(const_cast<void*>(static_cast<const void*>(&to)), &from, sizeof to);
}

void convert(const DAT2_IA_ATTR& given, DAT_IA_ATTR& out) noexcept {
    out = {
        .hardware_version_major = given.hardware_version_major,
        .hardware_version_minor = given.hardware_version_minor,
        .firmware_version_major = given.firmware_version_major,
        .firmware_version_minor = given.firmware_version_minor,
        .ia_address_ptr = given.ia_address_ptr,
        .max_eps = given.max_eps,
        .max_dto_per_ep = given.max_dto_per_ep,
        .max_rdma_read_per_ep_in = given.max_rdma_read_per_ep_in,
        .max_rdma_read_per_ep_out = given.max_rdma_read_per_ep_out,
        .max_evds = given.max_evds,
        .max_evd_qlen = given.max_evd_qlen,
        .max_iov_segments_per_dto = std::min(given.max_iov_segments_per_dto, kMostSegments),
        .max_lmrs = given.max_lmrs,
        .max_lmr_block_size = given.max_lmr_block_size,
        .max_lmr_virtual_address = given.max_lmr_virtual_address,
        .max_pzs = given.max_pzs,
        .max_message_size = given.max_message_size,
        .max_rdma_size = given.max_rdma_size,
        .max_rmrs = given.max_rmrs,
        .max_rmr_target_address = given.max_rmr_target_address,
        .max_srqs = given.max_srqs,
        .max_ep_per_srq = given.max_ep_per_srq,
        .max_recv_per_srq = given.max_recv_per_srq,
        .max_iov_segments_per_rdma_read =
            std::min(given.max_iov_segments_per_rdma_read, kMostSegments),
        .max_iov_segments_per_rdma_write =
            std::min(given.max_iov_segments_per_rdma_write, kMostSegments),
        .max_rdma_read_in = given.max_rdma_read_in,
        .max_rdma_read_out = given.max_rdma_read_out,
        .max_rdma_read_per_ep_in_guaranteed = twin(given.max_rdma_read_per_ep_in_guaranteed),
        .max_rdma_read_per_ep_out_guaranteed = twin(given.max_rdma_read_per_ep_out_guaranteed),
        .num_transport_attr = given.num_transport_attr,
        .transport_attr = twin(given.transport_attr),
        .num_vendor_attr = given.num_vendor_attr,
        .vendor_attr = twin(given.vendor_attr),
    };
    copy_array(out.adapter_name, given.adapter_name);
    copy_array(out.vendor_name, given.vendor_name);
}

void convert(const DAT2_PROVIDER_ATTR& given, DAT_PROVIDER_ATTR& out) noexcept {
    const DAT_PROVIDER_ATTR attributes{
        .provider_version_major = given.provider_version_major,
        .provider_version_minor = given.provider_version_minor,
        .dapl_version_major = DAT_VERSION_MAJOR,
        .dapl_version_minor = DAT_VERSION_MINOR,
        .lmr_mem_types_supported = twin(given.lmr_mem_types_supported),
        .iov_ownership_on_return = twin(given.iov_ownership_on_return),
        .dat_qos_supported = twin(given.dat2_qos_supported),
        .completion_flags_supported = twin(given.completion_flags_supported),
        .is_thread_safe = twin(given.is_thread_safe),
        .max_private_data_size = given.max_private_data_size,
        .supports_multipath = twin(given.supports_multipath),
        .ep_creator = twin(given.ep_creator),
        .pz_support = twin(given.pz_support),
        .optimal_buffer_alignment = given.optimal_buffer_alignment,
        .srq_supported = twin(given.srq_supported),
        .srq_watermarks_supported = given.srq_watermarks_supported,
        .srq_ep_pz_difference_supported = twin(given.srq_ep_pz_difference_supported),
        .srq_info_supported = given.srq_info_supported,
        .ep_recv_info_supported = given.ep_recv_info_supported,
        .lmr_sync_req = twin(given.lmr_sync_req),
        .dto_async_return_guaranteed = twin(given.dto_async_return_guaranteed),
        .rdma_write_for_rdma_read_req = twin(given.rdma_write_for_rdma_read_req),
        .num_provider_specific_attr = given.num_provider_specific_attr,
        .provider_specific_attr = twin(given.provider_specific_attr),
    };
    std::memcpy(static_cast<void*>(&out), &attributes, sizeof out);  // it has a const member
    copy_array(out.provider_name, given.provider_name);
    copy_array(out.evd_stream_merging_supported, given.evd_stream_merging_supported);
}

DAT2_RETURN ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                     DAT_IA_ATTR* ia_out, DAT_PROVIDER_ATTR_MASK provider_mask,
                     DAT_PROVIDER_ATTR* provider_out) {
    DAT2_IA_ATTR ia_given{};
    DAT2_PROVIDER_ATTR provider_given{};
    const DAT2_RETURN status = DAT2(ia_query)(
        ia, async_evd, ia_mask != 0 ? DAT2_IA_FIELD_ALL : 0, ia_out ? &ia_given : nullptr,
        provider_mask != 0 ? DAT2_PROVIDER_FIELD_ALL : 0, provider_out ? &provider_given : nullptr);
    if (status != DAT2_SUCCESS) return status;
    if ((ia_mask & ~DAT_IA_FIELD_ALL) != 0) return bad_argument(3);
    if (ia_mask != 0 && ia_out != nullptr) convert(ia_given, *ia_out);
    if (provider_mask != 0 && provider_out != nullptr) convert(provider_given, *provider_out);
    return DAT2_SUCCESS;
}

}  // namespace
}  // namespace dapple::dat1

TRANSLATE(ia_query, 6)
