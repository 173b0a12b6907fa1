#include "dapl/objects/ep_settings.h"

#include "dapl/core/calls.h"

namespace dapple {

EpSettings EpSettings::defaults(const adapter::Capabilities& can) noexcept {
    const auto up_to = [](std::uint32_t wanted, std::uint32_t most) {
        return static_cast<DAT_COUNT>(std::min(wanted, most));
    };
    return {.attributes = {
                .service_type = DAT_SERVICE_TYPE_RC,
                .max_message_size = can.max_message_bytes,
                .max_rdma_size = can.max_message_bytes,
                .qos = DAT_QOS_BEST_EFFORT,
                .recv_completion_flags = DAT_COMPLETION_DEFAULT_FLAG,
                .request_completion_flags = DAT_COMPLETION_DEFAULT_FLAG,
                .max_recv_dtos = up_to(128, can.max_queue_depth),
                .max_request_dtos = up_to(128, can.max_queue_depth),
                .max_recv_iov = up_to(4, can.max_segments),
                .max_request_iov = up_to(4, can.max_segments),
                .max_rdma_read_in = up_to(4, can.max_reads_in),
                .max_rdma_read_out = up_to(4, can.max_reads_out),
                .srq_soft_hw = DAT_HW_DEFAULT,
                .max_rdma_read_iov = up_to(4, can.max_read_segments),
                .max_rdma_write_iov = up_to(4, can.max_segments),
            }};
}

void EpSettings::take_handles(Ia& ia, const DAT_EP_PARAM& given, DAT_EP_PARAM_MASK mask) {
    if ((mask & DAT_EP_FIELD_PZ_HANDLE) != 0) {
        zone = Use(Pz::null_or_require_in(ia, given.pz_handle));
    }
    const auto take_evd = [&](DAT_EP_PARAM_MASK field, Use<Evd>& evd, DAT_EVD_HANDLE handle,
                              DAT_EVD_FLAGS stream, DAT_RETURN_SUBTYPE subtype) {
        if ((mask & field) != 0) evd = Use(Evd::null_or_require_for(ia, handle, stream, subtype));
    };
    take_evd(DAT_EP_FIELD_RECV_EVD_HANDLE, receive_evd, given.recv_evd_handle, DAT_EVD_DTO_FLAG,
             DAT_INVALID_HANDLE_EVD_RECV);
    take_evd(DAT_EP_FIELD_REQUEST_EVD_HANDLE, request_evd, given.request_evd_handle,
             DAT_EVD_DTO_FLAG, DAT_INVALID_HANDLE_EVD_REQUEST);
    take_evd(DAT_EP_FIELD_CONNECT_EVD_HANDLE, connect_evd, given.connect_evd_handle,
             DAT_EVD_CONNECTION_FLAG, DAT_INVALID_HANDLE_EVD_CONN);
    if (srq && !receive_evd) throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_RECV);
}

void EpSettings::take_attributes(const adapter::Capabilities& can, const DAT_EP_ATTR& given,
                                 DAT_EP_PARAM_MASK mask, int position) {
    const auto take = [&](DAT_EP_PARAM_MASK field, auto DAT_EP_ATTR::*member) {
        if ((mask & field) != 0) attributes.*member = given.*member;
    };
    const auto take_count = [&](DAT_EP_PARAM_MASK field, DAT_COUNT DAT_EP_ATTR::*member,
                                std::uint32_t most) {
        take(field, member);
        require_argument(is_count_up_to(attributes.*member, most), position);
    };
    // Programs written for DAT 1.2 leave the fields that 2.0 added unset, and OFA DAPL lets them.
    const auto take_hint = [&](DAT_EP_PARAM_MASK field, DAT_COUNT DAT_EP_ATTR::*member,
                               std::uint32_t most) {
        take(field, member);
        if (!is_count_up_to(attributes.*member, most)) attributes.*member = 0;
    };

    take(DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &DAT_EP_ATTR::service_type);
    take(DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &DAT_EP_ATTR::max_message_size);
    take(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE, &DAT_EP_ATTR::max_rdma_size);
    take(DAT_EP_FIELD_EP_ATTR_QOS, &DAT_EP_ATTR::qos);
    take(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &DAT_EP_ATTR::recv_completion_flags);
    take(DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS, &DAT_EP_ATTR::request_completion_flags);
    take(DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW, &DAT_EP_ATTR::srq_soft_hw);
    take_count(DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &DAT_EP_ATTR::max_recv_dtos,
               can.max_queue_depth);
    take_count(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &DAT_EP_ATTR::max_request_dtos,
               can.max_queue_depth);
    take_count(DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, &DAT_EP_ATTR::max_recv_iov, can.max_segments);
    take_count(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV, &DAT_EP_ATTR::max_request_iov,
               can.max_segments);
    take_count(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, &DAT_EP_ATTR::max_rdma_read_in,
               can.max_reads_in);
    take_count(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, &DAT_EP_ATTR::max_rdma_read_out,
               can.max_reads_out);
    take_hint(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV, &DAT_EP_ATTR::max_rdma_read_iov,
              can.max_read_segments);
    take_hint(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV, &DAT_EP_ATTR::max_rdma_write_iov,
              can.max_segments);

    require_argument((service() == DAT_SERVICE_TYPE_RC || is_datagram() || is_tagged()) &&
                         are_completion_flags(attributes.recv_completion_flags) &&
                         are_completion_flags(attributes.request_completion_flags),
                     position);
    require_support(!is_datagram() || can.datagrams);
}

adapter::QueueShape EpSettings::request_shape() const noexcept {
    const DAT_COUNT segments = std::max({attributes.max_request_iov, attributes.max_rdma_read_iov,
                                         attributes.max_rdma_write_iov, 1});
    return {static_cast<std::uint32_t>(request_evd ? attributes.max_request_dtos : 0),
            static_cast<std::uint32_t>(segments)};
}

adapter::QueueShape EpSettings::receive_shape() const noexcept {
    return {static_cast<std::uint32_t>(receive_evd && !srq ? attributes.max_recv_dtos : 0),
            static_cast<std::uint32_t>(std::max(attributes.max_recv_iov, 1))};
}

}  // namespace dapple
