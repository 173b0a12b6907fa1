#pragma once

#include <dapple/tagged.h>

#include <cstdarg>

namespace dapple {

constexpr bool is_tagged_op(DAT_EXTENDED_OP operation) noexcept {
    return operation >= DAPPLE_TAG_SEND_OP && operation <= DAPPLE_TAG_GROUP_FREE_OP;
}

// The calls of <dapple/tagged.h>, as dat_extension_op passes them on.
DAT_RETURN tagged_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list list) noexcept;

}  // namespace dapple
