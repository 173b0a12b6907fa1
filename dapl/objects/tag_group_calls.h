#pragma once

#include <dapple/tagged.h>

// The calls of <dapple/tagged.h> that make and free groups. They throw.
namespace dapple {

void create_tag_group(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE evd_handle,
                      DAT_COUNT depth, DAT_COUNT segments, DAPPLE_TAG_GROUP_HANDLE* out);
void add_to_tag_group(DAPPLE_TAG_GROUP_HANDLE handle, DAT_EP_HANDLE ep);
void free_tag_group(DAPPLE_TAG_GROUP_HANDLE handle);

}  // namespace dapple
