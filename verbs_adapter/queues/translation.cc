#include "verbs_adapter/queues/translation.h"

namespace dapple::verbs {

DAT_DTO_COMPLETION_STATUS request_status(ibv_wc_status status) noexcept {
    switch (status) {
        case IBV_WC_SUCCESS:
            return DAT_DTO_SUCCESS;
        case IBV_WC_WR_FLUSH_ERR:
            return DAT_DTO_ERR_FLUSHED;
        case IBV_WC_LOC_LEN_ERR:
            return DAT_DTO_ERR_LOCAL_LENGTH;
        case IBV_WC_LOC_QP_OP_ERR:
            return DAT_DTO_ERR_LOCAL_EP;
        case IBV_WC_LOC_PROT_ERR:
        case IBV_WC_LOC_ACCESS_ERR:
            return DAT_DTO_ERR_LOCAL_PROTECTION;
        case IBV_WC_MW_BIND_ERR:
            return DAT_RMR_OPERATION_FAILED;
        case IBV_WC_BAD_RESP_ERR:
            return DAT_DTO_ERR_BAD_RESPONSE;
        case IBV_WC_REM_ACCESS_ERR:
            return DAT_DTO_ERR_REMOTE_ACCESS;
        case IBV_WC_REM_INV_REQ_ERR:
        case IBV_WC_REM_OP_ERR:
            return DAT_DTO_ERR_REMOTE_RESPONDER;
        case IBV_WC_RNR_RETRY_EXC_ERR:
            return DAT_DTO_ERR_RECEIVER_NOT_READY;
        default:
            return DAT_DTO_ERR_TRANSPORT;
    }
}

DAT_DTO_COMPLETION_STATUS receive_status(ibv_wc_status status) noexcept {
    // Soft-RoCE reports a message that is too long by the answer that it gave the sender.
    return status == IBV_WC_REM_INV_REQ_ERR ? DAT_DTO_ERR_LOCAL_LENGTH : request_status(status);
}

}  // namespace dapple::verbs
