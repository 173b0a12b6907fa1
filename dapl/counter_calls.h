#pragma once

#include <dat2/udat.h>

namespace dapple {

// `counter` is one counter's number, or the count of them for all. These throw.
void query_counters(DAT_HANDLE handle, int counter, DAT_UINT64* values, bool reset);
void print_counters(DAT_HANDLE handle, int counter, bool reset);

}  // namespace dapple
