#pragma once

#include "test/soak/ledger.h"
#include "test/soak/options.h"

namespace dapple::soak {

// One process's whole life. It returns only if every check has passed.
void work(const Options& options, Ledger& ledger, Identity self);

}  // namespace dapple::soak
