#pragma once

#include <dat2/udat.h>

#include "adapter/diagnosis.h"

namespace dapple::queues {

// Why a connection broke, as far as the first_failure() of its two work queues tells.
constexpr adapter::Cause cause_of_failure(DAT_DTO_COMPLETION_STATUS request,
                                          DAT_DTO_COMPLETION_STATUS receive) noexcept {
    using enum adapter::Cause;
    if (receive == DAT_DTO_ERR_LOCAL_LENGTH) return receive_too_short;
    switch (request != DAT_DTO_SUCCESS ? request : receive) {
        case DAT_DTO_ERR_LOCAL_PROTECTION:
            return memory_not_registered;
        case DAT_DTO_ERR_REMOTE_ACCESS:
            return key_refused_by_peer;
        case DAT_DTO_ERR_REMOTE_RESPONDER:
            return request_refused_by_peer;
        case DAT_DTO_ERR_RECEIVER_NOT_READY:
            return receiver_not_ready;
        default:
            return unknown;
    }
}

}  // namespace dapple::queues
