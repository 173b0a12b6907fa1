#pragma once

#include "dapl/dat1/libdat2.h"

// Return codes. The translations return 2.0's, and each export converts the result.
namespace dapple::dat1 {

inline constexpr DAT2_RETURN kTooLong = DAT2_CLASS_ERROR | DAT2_LENGTH_ERROR;

constexpr DAT2_RETURN bad_argument(int position) noexcept {
    return DAT2_CLASS_ERROR | DAT2_INVALID_PARAMETER | (DAT2_INVALID_ARG1 + position - 1);
}

// For a call to which 2.0 added an argument at `position`: names a bad one by its place without.
DAT2_RETURN without_argument(int position, DAT2_RETURN status) noexcept;

[[gnu::cold]] DAT_RETURN failure_to_dat1(DAT2_RETURN status) noexcept;

[[gnu::always_inline]] inline DAT_RETURN status_to_dat1(DAT2_RETURN status) noexcept {
    static_assert(DAT_RETURN{DAT_QUEUE_EMPTY} == DAT2_QUEUE_EMPTY);
    return status == DAT2_SUCCESS || status == DAT2_QUEUE_EMPTY ? status : failure_to_dat1(status);
}

}  // namespace dapple::dat1
