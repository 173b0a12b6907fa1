#include "dapl/data_path/translate.h"

#include "dapl/core/ia.h"
#include "dapl/objects/cr.h"
#include "dapl/objects/datagram_route.h"

namespace dapple {
namespace {

void describe_extension(const adapter::Completion& completion, DAT_IB_DTOS operation,
                        DAT_IB_EXT_TYPE type, DAT_EVENT& out) noexcept {
    out.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT);
    out.event_data.dto_completion_event_data.operation = static_cast<DAT_DTOS>(operation);
    const bool succeeded = completion.status == DAT_DTO_SUCCESS;
    store_extension(out, {.type = type,
                          .status = succeeded ? DAT_OP_SUCCESS : DAT_IB_OP_ERR,
                          .val = {.immed = {completion.detail}}});
}

}  // namespace

void translate_provider_event(const Evd& evd, Event event, DAT_EVENT& out) noexcept {
    out = {.event_number = static_cast<DAT_EVENT_NUMBER>(event.number), .evd_handle = evd.handle()};
    DAT_EVENT_DATA& data = out.event_data;
    if (is_request(event)) {
        // Only the program frees a CR, and it learns the handle here.
        const Cr* cr = Cr::find(event.attachment);
        data.cr_arrival_event_data = {.sp_handle = {.psp_handle = event.subject},
                                      .local_ia_address_ptr = evd.ia().address(),
                                      .conn_qual = cr != nullptr ? cr->qualifier() : 0,
                                      .cr_handle = event.attachment,
                                      .truncate_flag = DAT_FALSE};
        if (event.number != DAT_CONNECTION_REQUEST_EVENT) {
            store_extension(out, {.type = DAT_IB_UD_CONNECT_REQUEST});
        }
    } else if (is_async(event)) {
        data.asynch_error_event_data = {.dat_handle = event.subject, .reason = event.count};
    } else if (event.number >= DAT_IB_EXTENSION_RANGE_BASE) {
        data.connect_event_data.ep_handle = event.subject;
        DatagramRoute::describe(evd.ia(), event.attachment, out);
    } else {
        data.connect_event_data = {.ep_handle = event.subject,
                                   .private_data_size = event.count,
                                   .private_data = event.attachment};
    }
}

void translate_uncommon(Evd& evd, const adapter::Completion& completion, DAT_EVENT& out) noexcept {
    using adapter::Operation;
    DAT_DTO_COMPLETION_EVENT_DATA& dto = out.event_data.dto_completion_event_data;
    switch (completion.operation) {
        case Operation::marker:
            translate_provider_event(evd, evd.queue().take_marked(), out);
            break;
        case Operation::bind:
            out.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
            out.event_data.rmr_completion_event_data = {
                completion.owner, {.as_64 = completion.cookie}, completion.status};
            break;
        case Operation::receive_invalidate:
            dto.operation = DAT_DTO_RECEIVE_WITH_INVALIDATE;
            dto.rmr_context = completion.detail;
            count_arrival(completion, DCNT_EP_RECV);
            evd.ia().windows.note_invalidated(adapter::RemoteKey{completion.detail});
            break;
        case Operation::write_immediate:
            describe_extension(completion, DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED,
                               out);
            break;
        case Operation::receive_write_immediate:
            describe_extension(completion, DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA,
                               out);
            count_arrival(completion, DCNT_EP_RECV_RDMA_IMM);
            break;
        case Operation::fetch_add:
            describe_extension(completion, DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, out);
            break;
        case Operation::compare_swap:
            describe_extension(completion, DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, out);
            break;
        case Operation::send_datagram:
            describe_extension(completion, DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND, out);
            break;
        case Operation::receive_datagram:
            describe_extension(completion, DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, out);
            count_arrival(completion, DCNT_EP_RECV_UD);
            break;
        default:
            break;
    }
}

}  // namespace dapple
