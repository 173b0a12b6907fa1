#pragma once

#include <dapple/tagged.h>
#include <dat2/dat_redirection.h>

// The calls of <dapple/tagged.h>, for a handle that this provider has made. DAT's provider table
// has no place for them, so Dapple's registry calls them by name.
namespace dapple {

// These two are compiled for each adapter, and its table's `extension` points at them.
struct TaggedSends {
    decltype(&dapple_tag_send) send;
    decltype(&dapple_tag_inject) inject;
};

inline const TaggedSends& tagged_sends_of(DAT_HANDLE handle) noexcept {
    return *static_cast<const TaggedSends*>(DAT_HANDLE_TO_PROVIDER(handle)->extension);
}

inline DAT_RETURN tag_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                           DAT_DTO_COOKIE cookie, DAT_UINT64 tag, const DAT_UINT64* data,
                           DAT_COMPLETION_FLAGS flags) {
    return tagged_sends_of(ep).send(ep, count, segments, cookie, tag, data, flags);
}

inline DAT_RETURN tag_inject(DAT_EP_HANDLE ep, const void* buffer, DAT_SEG_LENGTH length,
                             DAT_UINT64 tag, const DAT_UINT64* data) {
    return tagged_sends_of(ep).inject(ep, buffer, length, tag, data);
}

decltype(dapple_tag_recv) tag_recv;
decltype(dapple_tag_probe) tag_probe;
decltype(dapple_tag_claim) tag_claim;
decltype(dapple_tag_recv_claimed) tag_recv_claimed;
decltype(dapple_tag_cancel) tag_cancel;
decltype(dapple_tag_group_create) tag_group_create;
decltype(dapple_tag_group_add) tag_group_add;
decltype(dapple_tag_group_free) tag_group_free;

}  // namespace dapple
