#pragma once

#include <dat2/dat_ib_extensions.h>

#include <cstdint>

#include "adapter/work.h"
#include "dapl/core/calls.h"

// The general form of each post. It makes every check in DAT's order, says what is wrong, and gives
// the work to the adapter's virtual post(). One that succeeds never takes the control lock.
namespace dapple {

// OFA DAPL never reads the remote length, so programs may leave it 0 to mean "enough".
inline bool exceeds(const adapter::Request& request, const DAT_RMR_TRIPLET& remote) noexcept {
    return request.length > remote.segment_length && remote.segment_length != 0;
}

inline DAT_RETURN aim(adapter::Request& request, const DAT_RMR_TRIPLET* remote) noexcept {
    if (remote == nullptr) return bad_argument(5);
    if (exceeds(request, *remote)) return failure(DAT_LENGTH_ERROR);
    request.remote_address = remote->virtual_address;
    request.remote_key = adapter::RemoteKey{remote->rmr_context};
    return DAT_SUCCESS;
}

[[gnu::noinline]] DAT_RETURN post_any_send(DAT_EP_HANDLE handle, DAT_COUNT count,
                                           DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                           DAT_COMPLETION_FLAGS flags) noexcept;
[[gnu::noinline]] DAT_RETURN post_any_write(DAT_EP_HANDLE handle, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            const DAT_RMR_TRIPLET* remote,
                                            DAT_COMPLETION_FLAGS flags) noexcept;
[[gnu::noinline]] DAT_RETURN post_any_receive(DAT_EP_HANDLE handle, DAT_COUNT count,
                                              DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                              DAT_COMPLETION_FLAGS flags) noexcept;
DAT_RETURN post_send_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                DAT_RMR_CONTEXT key) noexcept;

// The posts of the InfiniBand extensions, once their arguments are unpacked.
struct PostArguments {
    DAT_EP_HANDLE ep;
    DAT_COUNT count;
    const DAT_LMR_TRIPLET* segments;
    DAT_DTO_COOKIE cookie;
    unsigned flags;
};

DAT_RETURN post_write_immediate(const PostArguments& post, const DAT_RMR_TRIPLET* remote,
                                std::uint32_t immediate) noexcept;
DAT_RETURN post_fetch_add(const PostArguments& post, const DAT_RMR_TRIPLET* remote,
                          std::uint64_t addend) noexcept;
DAT_RETURN post_compare_swap(const PostArguments& post, const DAT_RMR_TRIPLET* remote,
                             std::uint64_t expected, std::uint64_t desired) noexcept;
DAT_RETURN post_datagram(const PostArguments& post, const DAT_IB_ADDR_HANDLE* address) noexcept;

}  // namespace dapple
