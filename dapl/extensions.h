#pragma once

#include <cstdarg>

#include "dapl/core/provider_entry.h"

// dat_extension_op: unpacks the arguments of each operation of dat_ib_extensions.h.
namespace dapple {

// Every operation that takes a handle.
DAT_RETURN extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list list) noexcept;

// DAT_IB_OPEN_QUERY_OP. `provider` is null if the name is unknown.
DAT_RETURN open_query_op(const ProviderEntry* provider, va_list list) noexcept;

}  // namespace dapple
