#pragma once

#include <dat2/udat.h>

#include <functional>

#include "dapl/registry/foreign_providers.h"

// The IAs that are open. A third party's closed handle points at freed memory, so only this can
// tell the two apart. No lock is held while `open` or `close` runs.
namespace dapple::registry {

// If `open` succeeds, records the handle that it left in `ia`, and keeps `table` until it closes.
DAT_RETURN open_and_record(Lease table, const DAT_IA_HANDLE& ia,
                           const std::function<DAT_RETURN()>& open);

// Calls `close` if the IA is open and no other thread is closing it. Forgets it on success.
DAT_RETURN close_and_forget(DAT_IA_HANDLE ia, const std::function<DAT_RETURN()>& close);

bool is_open(DAT_IA_HANDLE ia);

}  // namespace dapple::registry
