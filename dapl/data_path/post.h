#pragma once

#include <dat2/dat_ib_extensions.h>

#include <cstdint>

// The posts of the InfiniBand extensions, once their arguments are unpacked.
namespace dapple {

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
