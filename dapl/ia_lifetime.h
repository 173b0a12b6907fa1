#pragma once

#include <span>

#include "dapl/adapter_choice.h"
#include "dapl/core/ia.h"

// Opening and closing an IA, which involves every kind of object.
namespace dapple {

// `async_evd` is null to make one, DAT_EVD_ASYNC_EXISTS, or another IA's. The IA's handle owns it
// until close_ia(). Its handles point at the one of `tables` that has its adapter's DataPath.
Ia& open_ia_on(const ProviderEntry& provider, std::span<const DAT_PROVIDER, kDataPathCount> tables,
               const AdapterChoice& choice, DAT_COUNT async_evd_length, DAT_EVD_HANDLE async_evd);

// Wakes all waiters and frees all objects.
void close_ia(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags);

}  // namespace dapple
