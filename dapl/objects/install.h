#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

// Each file enters its own calls in a provider table.
namespace dapple {

void install_cr_calls(DAT_PROVIDER& table);
void install_ep_calls(DAT_PROVIDER& table);
void install_handle_calls(DAT_PROVIDER& table);
void install_ia_query_call(DAT_PROVIDER& table);
void install_lmr_calls(DAT_PROVIDER& table);
void install_pz_calls(DAT_PROVIDER& table);
void install_rmr_calls(DAT_PROVIDER& table);
void install_sp_calls(DAT_PROVIDER& table);
void install_srq_calls(DAT_PROVIDER& table);

}  // namespace dapple
