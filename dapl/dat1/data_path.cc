// Posting work and taking events. Nothing here allocates or locks.

#include "dapl/dat1/exports.h"
#include "dapl/dat1/segments.h"

namespace dapple::dat1 {
namespace {

template <typename Post>
[[gnu::always_inline]] inline DAT2_RETURN post_rdma(Post* post, DAT_EP_HANDLE ep, DAT_COUNT count,
                                                    const DAT_LMR_TRIPLET* segments,
                                                    DAT_DTO_COOKIE cookie,
                                                    const DAT_RMR_TRIPLET* remote,
                                                    DAT_COMPLETION_FLAGS flags) {
    return with_triplet(remote, [&](const DAT2_RMR_TRIPLET* target) {
        return with_segments(count, segments, [&](DAT2_LMR_TRIPLET* local) {
            return post(ep, count, local, twin(cookie), target, twin(flags));
        });
    });
}

DAT2_RETURN ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                         DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    return with_segments(count, segments, [&](DAT2_LMR_TRIPLET* local) {
        return DAT2(ep_post_send)(ep, count, local, twin(cookie), twin(flags));
    });
}

DAT2_RETURN ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                         DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    return with_segments(count, segments, [&](DAT2_LMR_TRIPLET* local) {
        return DAT2(ep_post_recv)(ep, count, local, twin(cookie), twin(flags));
    });
}

DAT2_RETURN srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                          DAT_DTO_COOKIE cookie) {
    return with_segments(count, segments, [&](DAT2_LMR_TRIPLET* local) {
        return DAT2(srq_post_recv)(srq, count, local, twin(cookie));
    });
}

DAT2_RETURN ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                               DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                               DAT_COMPLETION_FLAGS flags) {
    return post_rdma(DAT2(ep_post_rdma_write), ep, count, segments, cookie, remote, flags);
}

DAT2_RETURN ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                              DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                              DAT_COMPLETION_FLAGS flags) {
    return post_rdma(DAT2(ep_post_rdma_read), ep, count, segments, cookie, remote, flags);
}

DAT_DTO_COMPLETION_STATUS to_dat1(DAT2_DTO_COMPLETION_STATUS status) noexcept {
    if (status == DAT2_DTO_ERR_LOCAL_MM_ERROR) return DAT_RMR_OPERATION_FAILED;
    return twin(status);
}

[[gnu::always_inline]] inline void convert_completion(const DAT2_EVENT& given,
                                                      DAT_EVENT& out) noexcept {
    const DAT2_DTO_COMPLETION_EVENT_DATA& dto = given.event_data.dto_completion_event_data;
    out.event_number = DAT_DTO_COMPLETION_EVENT;
    out.event_data.dto_completion_event_data = {dto.ep_handle, twin(dto.user_cookie),
                                                to_dat1(dto.status), dto.transfered_length};
}

// A 2.0 peer can cause two of the extension's events. Each becomes its plain counterpart, so that
// the program gets its receive back, or can answer the request.
[[gnu::noinline]] void convert_uncommon(const DAT2_EVENT& given, DAT_EVENT& out) noexcept {
    const DAT2_EVENT_DATA& data = given.event_data;
    out.event_number = twin(given.event_number);
    switch (const unsigned number = given.event_number) {
        case DAT2_IB_DTO_EVENT:
            convert_completion(given, out);
            break;
        case DAT2_RMR_BIND_COMPLETION_EVENT: {
            const auto& bind = data.rmr_completion_event_data;
            out.event_data.rmr_completion_event_data = {bind.rmr_handle, twin(bind.user_cookie),
                                                        to_dat1(bind.status)};
            break;
        }
        case DAT2_CONNECTION_REQUEST_EVENT:
        case DAT2_IB_UD_CONNECTION_REQUEST_EVENT: {
            const auto& request = data.cr_arrival_event_data;
            out.event_number = DAT_CONNECTION_REQUEST_EVENT;
            out.event_data.cr_arrival_event_data = {twin(request.sp_handle),
                                                    request.local_ia_address_ptr, request.conn_qual,
                                                    request.cr_handle};
            break;
        }
        case DAT2_SOFTWARE_EVENT:
            out.event_data.software_event_data = twin(data.software_event_data);
            break;
        default:
            if (number >= DAT2_CONNECTION_EVENT_ESTABLISHED &&
                number <= DAT2_CONNECTION_EVENT_UNREACHABLE) {
                out.event_data.connect_event_data = twin(data.connect_event_data);
            } else {
                // What 1.2 has no number for, such as a change of paths, is an error of no kind.
                if (number > DAT2_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR) {
                    out.event_number = DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR;
                }
                out.event_data.asynch_error_event_data = twin(data.asynch_error_event_data);
            }
    }
}

// Gives `take` room for a 2.0 event, and converts the one that it leaves there.
template <typename Take>
[[gnu::always_inline]] inline DAT2_RETURN take_event(DAT_EVENT* out, const Take& take) {
    if (out == nullptr) [[unlikely]] {
        return take(nullptr);
    }
    DAT2_EVENT given;
    if (const DAT2_RETURN status = take(&given)) return status;
    out->evd_handle = given.evd_handle;
    if (given.event_number == DAT2_DTO_COMPLETION_EVENT) {
        convert_completion(given, *out);
    } else {
        convert_uncommon(given, *out);
    }
    return DAT2_SUCCESS;
}

DAT2_RETURN evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* out) {
    return take_event(out, [&](DAT2_EVENT* event) { return DAT2(evd_dequeue)(evd, event); });
}

DAT2_RETURN evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* out,
                     DAT_COUNT* remaining) {
    return take_event(out, [&](DAT2_EVENT* event) {
        return DAT2(evd_wait)(evd, timeout, threshold, event, remaining);
    });
}

DAT2_RETURN evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* given) {
    if (given == nullptr) return DAT2(evd_post_se)(evd, nullptr);
    DAT2_EVENT event;  // the rest is not read
    event.event_number = twin(given->event_number);
    event.event_data.software_event_data = twin(given->event_data.software_event_data);
    return DAT2(evd_post_se)(evd, &event);
}

}  // namespace
}  // namespace dapple::dat1

TRANSLATE(ep_post_send, 5)
TRANSLATE(ep_post_recv, 5)
TRANSLATE(srq_post_recv, 4)
TRANSLATE(ep_post_rdma_write, 6)
TRANSLATE(ep_post_rdma_read, 6)
TRANSLATE(evd_dequeue, 2)
TRANSLATE(evd_wait, 5)
TRANSLATE(evd_post_se, 2)
