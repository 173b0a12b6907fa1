#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>

namespace dapple::verbs {

// The Q_Key that rdma_cm's address exchange expects, which the socket connection manager uses too.
inline constexpr std::uint32_t kDatagramKey = RDMA_UDP_QKEY;

}  // namespace dapple::verbs
