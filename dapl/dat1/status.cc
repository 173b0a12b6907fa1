#include "dapl/dat1/status.h"

namespace dapple::dat1 {
namespace {

// Subtypes are numbered consecutively, and 2.0 inserted these two.
constexpr DAT_UINT32 kFirstInserted = DAT2_INVALID_HANDLE_CSP;
constexpr DAT_UINT32 kSecondInserted = DAT2_INVALID_STATE_SRQ_SHUTDOWN;

constexpr DAT_UINT32 subtype_to_dat1(DAT_UINT32 subtype) noexcept {
    if (subtype == kFirstInserted || subtype > DAT2_THREAD_SAFETY_NOT_FOUND) return DAT_NO_SUBTYPE;
    if (subtype == kSecondInserted) return DAT_INVALID_STATE_SRQ_ERROR;
    return subtype - (subtype > kFirstInserted) - (subtype > kSecondInserted);
}

constexpr DAT_UINT32 subtype_to_dat2(DAT_UINT32 subtype) noexcept {
    if (subtype > DAT_THREAD_SAFETY_NOT_FOUND) return DAT2_SUBTYPE_MASK;
    subtype += subtype >= kFirstInserted;
    return subtype + (subtype >= kSecondInserted);
}

static_assert(subtype_to_dat1(DAT2_THREAD_SAFETY_NOT_FOUND) == DAT_THREAD_SAFETY_NOT_FOUND);
static_assert(subtype_to_dat2(DAT_THREAD_SAFETY_NOT_FOUND) == DAT2_THREAD_SAFETY_NOT_FOUND);

constexpr bool both_have(DAT_UINT32 type) noexcept { return type <= DAT_CONN_QUAL_UNAVAILABLE; }

constexpr DAT_UINT32 type_to_dat1(DAT_UINT32 type) noexcept {
    switch (type) {
        case DAT2_RESERVED_LMR:
            return DAT_INVALID_PARAMETER;
        case DAT2_PORT_IN_USE:
            return DAT_CONN_QUAL_IN_USE;
        case DAT2_COMM_NOT_SUPPORTED:
            return DAT_MODEL_NOT_SUPPORTED;
        case DAT2_NOT_IMPLEMENTED:
            return DAT_NOT_IMPLEMENTED;
        default:
            return both_have(type) ? type : DAT_INTERNAL_ERROR;
    }
}

// A type that 1.2 lacks must be unknown to 2.0 as well.
constexpr DAT_UINT32 type_to_dat2(DAT_UINT32 type) noexcept {
    constexpr DAT_UINT32 kUnknown = DAT2_EXTENSION_BASE - DAT2_ABORT;
    return both_have(type) || type == DAT2_NOT_IMPLEMENTED ? type : kUnknown;
}

}  // namespace

DAT2_RETURN without_argument(int position, DAT2_RETURN status) noexcept {
    return status > bad_argument(position) && status <= bad_argument(10) ? status - 1 : status;
}

DAT_RETURN failure_to_dat1(DAT2_RETURN status) noexcept {
    return (status & (DAT_CLASS_ERROR | DAT_CLASS_WARNING)) | type_to_dat1(DAT2_GET_TYPE(status)) |
           subtype_to_dat1(DAT2_GET_SUBTYPE(status));
}

}  // namespace dapple::dat1

DAT_RETURN dat_strerror(DAT_RETURN code, const char** major_message, const char** minor_message) {
    using namespace dapple::dat1;
    // Programs print these unchecked, so they are set even if there is no libdat2 to ask.
    if (major_message != nullptr) *major_message = "DAT_PROVIDER_NOT_FOUND";
    if (minor_message != nullptr) *minor_message = "";
    return status_to_dat1(
        DAT2(strerror)(type_to_dat2(DAT_GET_TYPE(code)) | subtype_to_dat2(DAT_GET_SUBTYPE(code)),
                       major_message, minor_message));
}
