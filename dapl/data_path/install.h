#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

// Each file enters its own calls in a provider table.
namespace dapple {

void install_post_se_call(DAT_PROVIDER& table);
void install_read_calls(DAT_PROVIDER& table);
void install_wait_call(DAT_PROVIDER& table);

// The other posts and the dequeue, for each adapter.
void install_soft_data_path(DAT_PROVIDER& table);
void install_verbs_data_path(DAT_PROVIDER& table);

}  // namespace dapple
