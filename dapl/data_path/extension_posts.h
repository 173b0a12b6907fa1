#pragma once

#include <dat2/dat_ib_extensions.h>

#include <cstdint>

#include "dapl/data_path/post_arguments.h"

// The posts of the InfiniBand extensions, once their arguments are unpacked.
namespace dapple {

DAT_RETURN post_write_immediate(const PostArguments& given, const DAT_RMR_TRIPLET* remote,
                                std::uint32_t immediate) noexcept;
DAT_RETURN post_fetch_add(const PostArguments& given, const DAT_RMR_TRIPLET* remote,
                          std::uint64_t addend) noexcept;
DAT_RETURN post_compare_swap(const PostArguments& given, const DAT_RMR_TRIPLET* remote,
                             std::uint64_t expected, std::uint64_t desired) noexcept;
DAT_RETURN post_datagram(const PostArguments& given, const DAT_IB_ADDR_HANDLE* address) noexcept;

}  // namespace dapple
