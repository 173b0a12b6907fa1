// Endpoints, and what else their connections and queues need translated.

#include "dapl/dat1/exports.h"
#include "dapl/dat1/segments.h"

namespace dapple::dat1 {
namespace {

// The two structures have the same fields, but for the width of the lengths.
template <typename To, typename From>
To convert_attributes(const From& given) noexcept {
    using Length = decltype(To::max_rdma_size);
    return {.service_type = twin(given.service_type),
            .max_message_size = static_cast<Length>(given.max_message_size),
            .max_rdma_size = static_cast<Length>(given.max_rdma_size),
            .qos = twin(given.qos),
            .recv_completion_flags = twin(given.recv_completion_flags),
            .request_completion_flags = twin(given.request_completion_flags),
            .max_recv_dtos = given.max_recv_dtos,
            .max_request_dtos = given.max_request_dtos,
            .max_recv_iov = given.max_recv_iov,
            .max_request_iov = given.max_request_iov,
            .max_rdma_read_in = given.max_rdma_read_in,
            .max_rdma_read_out = given.max_rdma_read_out,
            .srq_soft_hw = given.srq_soft_hw,
            .max_rdma_read_iov = given.max_rdma_read_iov,
            .max_rdma_write_iov = given.max_rdma_write_iov,
            .ep_transport_specific_count = given.ep_transport_specific_count,
            .ep_transport_specific = twin(given.ep_transport_specific),
            .ep_provider_specific_count = given.ep_provider_specific_count,
            .ep_provider_specific = twin(given.ep_provider_specific)};
}

// Whether the fields that `mask` names mean the same in 2.0, where other service types exist.
bool is_convertible(const DAT_EP_ATTR& given, DAT_EP_PARAM_MASK mask) noexcept {
    const auto ignores = [mask](DAT_EP_PARAM_MASK field) { return (mask & field) == 0; };
    return (ignores(DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE) ||
            std::bit_cast<unsigned>(given.service_type) == DAT_SERVICE_TYPE_RC) &&
           (ignores(DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE) || fits(given.max_message_size)) &&
           (ignores(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE) || fits(given.max_rdma_size));
}

// Calls `use` with the 2.0 form of the argument at `position`, or with null for null.
template <typename Use>
DAT2_RETURN with_attributes(const DAT_EP_ATTR* given, int position, const Use& use) {
    if (given == nullptr) return use(nullptr);
    if (!is_convertible(*given, DAT_EP_FIELD_EP_ATTR_ALL)) return bad_argument(position);
    const auto attributes = convert_attributes<DAT2_EP_ATTR>(*given);
    return use(&attributes);
}

DAT2_RETURN ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                      DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                      const DAT_EP_ATTR* given, DAT_EP_HANDLE* out) {
    return with_attributes(given, 6, [&](const DAT2_EP_ATTR* attributes) {
        return DAT2(ep_create)(ia, pz, receive_evd, request_evd, connect_evd, attributes, out);
    });
}

DAT2_RETURN ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                               DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                               DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* given, DAT_EP_HANDLE* out) {
    return with_attributes(given, 7, [&](const DAT2_EP_ATTR* attributes) {
        return DAT2(ep_create_with_srq)(ia, pz, receive_evd, request_evd, connect_evd, srq,
                                        attributes, out);
    });
}

DAT_EP_STATE to_dat1(DAT2_EP_STATE state) noexcept {
    if (state >= DAT2_EP_STATE_CONNECTED_SINGLE_PATH) return DAT_EP_STATE_CONNECTED;
    return twin(state);
}

DAT_EP_PARAM ep_parameters(const DAT2_EP_PARAM& given) {
    return {.ia_handle = given.ia_handle,
            .ep_state = to_dat1(given.ep_state),
            .local_ia_address_ptr = given.local_ia_address_ptr,
            .local_port_qual = given.local_port_qual,
            .remote_ia_address_ptr = given.remote_ia_address_ptr,
            .remote_port_qual = given.remote_port_qual,
            .pz_handle = given.pz_handle,
            .recv_evd_handle = given.recv_evd_handle,
            .request_evd_handle = given.request_evd_handle,
            .connect_evd_handle = given.connect_evd_handle,
            .srq_handle = given.srq_handle,
            .ep_attr = convert_attributes<DAT_EP_ATTR>(given.ep_attr)};
}

DAT2_RETURN ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK, DAT_EP_PARAM* out) {
    return query(DAT2(ep_query), DAT2_EP_FIELD_ALL, ep_parameters, ep, out);
}

// 2.0 inserted a field after the state. The bits up to the attributes' moved into a gap.
constexpr DAT2_EP_PARAM_MASK mask_to_dat2(DAT_EP_PARAM_MASK mask) noexcept {
    constexpr DAT_EP_PARAM_MASK kUnmoved =
        DAT_EP_FIELD_IA_HANDLE | DAT_EP_FIELD_EP_STATE | DAT_EP_FIELD_EP_ATTR_ALL;
    return (mask & kUnmoved) | (mask & ~kUnmoved) << 1;
}

static_assert(mask_to_dat2(DAT_EP_FIELD_ALL) == (DAT2_EP_FIELD_ALL & ~DAT2_EP_FIELD_COMM));

DAT2_RETURN ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* given) {
    mask &= DAT_EP_FIELD_ALL;
    if (given == nullptr) return DAT2(ep_modify)(ep, mask_to_dat2(mask), nullptr);
    if (!is_convertible(given->ep_attr, mask)) return bad_argument(3);
    // No other field can be changed.
    const DAT2_EP_PARAM changes{.pz_handle = given->pz_handle,
                                .recv_evd_handle = given->recv_evd_handle,
                                .request_evd_handle = given->request_evd_handle,
                                .connect_evd_handle = given->connect_evd_handle,
                                .ep_attr = convert_attributes<DAT2_EP_ATTR>(given->ep_attr)};
    return DAT2(ep_modify)(ep, mask_to_dat2(mask), &changes);
}

DAT2_RETURN ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* out, DAT_BOOLEAN* receives_idle,
                          DAT_BOOLEAN* requests_idle) {
    DAT2_EP_STATE state{};
    const DAT2_RETURN status =
        DAT2(ep_get_status)(ep, &state, twin(receives_idle), twin(requests_idle));
    if (status == DAT2_SUCCESS && out != nullptr) *out = to_dat1(state);
    return status;
}

DAT2_RETURN cr_reject(DAT_CR_HANDLE cr) { return DAT2(cr_reject)(cr, 0, nullptr); }

DAT_SRQ_PARAM srq_parameters(const DAT2_SRQ_PARAM& given) {
    DAT_SRQ_PARAM parameters = twin(given);
    const bool works = given.srq_state == DAT2_SRQ_STATE_OPERATIONAL;
    parameters.srq_state = works ? DAT_SRQ_STATE_OPERATIONAL : DAT_SRQ_STATE_ERROR;
    return parameters;
}

DAT2_RETURN srq_query(DAT_SRQ_HANDLE srq, unsigned, DAT_SRQ_PARAM* out) {
    return query(DAT2(srq_query), DAT2_SRQ_FIELD_ALL, srq_parameters, srq, out);
}

DAT_CNO_PARAM cno_parameters(const DAT2_CNO_PARAM& given) {
    DAT_CNO_PARAM parameters{.ia_handle = given.ia_handle};
    if (given.proxy_type == DAT2_PROXY_TYPE_AGENT) parameters.agent = twin(given.proxy.agent);
    return parameters;
}

DAT2_RETURN cno_query(DAT_CNO_HANDLE cno, unsigned, DAT_CNO_PARAM* out) {
    return query(DAT2(cno_query), DAT2_CNO_FIELD_ALL, cno_parameters, cno, out);
}

}  // namespace
}  // namespace dapple::dat1

TRANSLATE(ep_create, 7)
TRANSLATE(ep_create_with_srq, 8)
TRANSLATE(ep_query, 3)
TRANSLATE(ep_modify, 3)
TRANSLATE(ep_get_status, 4)
TRANSLATE(cr_reject, 1)
TRANSLATE(srq_query, 3)
TRANSLATE(cno_query, 3)
