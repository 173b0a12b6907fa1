#pragma once

#include <dapple/tagged.h>

// The calls of <dapple/tagged.h>, for a handle that this provider has made. DAT's provider table
// has no place for them, so Dapple's registry calls them by name.
namespace dapple {

decltype(dapple_tag_send) tag_send;
decltype(dapple_tag_inject) tag_inject;
decltype(dapple_tag_recv) tag_recv;
decltype(dapple_tag_probe) tag_probe;
decltype(dapple_tag_claim) tag_claim;
decltype(dapple_tag_recv_claimed) tag_recv_claimed;
decltype(dapple_tag_cancel) tag_cancel;
decltype(dapple_tag_group_create) tag_group_create;
decltype(dapple_tag_group_add) tag_group_add;
decltype(dapple_tag_group_free) tag_group_free;

}  // namespace dapple
