#pragma once

#include <dat2/udat.h>

#include <string>

#include "test/soak/ledger.h"

namespace dapple::soak {

// How a process reports a broken promise. Its children inherit both.
void report_failures_to(Ledger& ledger);
void report_failures_as(const std::string& name);

[[gnu::format(printf, 1, 2)]] std::string text(const char* format, ...);

// Ends the process. Only the first failure of a run is printed: the others follow from it.
[[noreturn]] void fail(const std::string& what);

void require(DAT_RETURN status, const char* call);

}  // namespace dapple::soak
