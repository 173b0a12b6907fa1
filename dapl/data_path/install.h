#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

// Each file enters its own calls in a provider table.
namespace dapple {

void install_dequeue_call(DAT_PROVIDER& table);
void install_post_calls(DAT_PROVIDER& table);
void install_post_se_call(DAT_PROVIDER& table);
void install_wait_call(DAT_PROVIDER& table);

}  // namespace dapple
