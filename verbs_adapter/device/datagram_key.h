#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>

namespace dapple::verbs {

// The Q_Key of every datagram queue pair. It is the one that rdma_cm's address exchange expects.
inline constexpr std::uint32_t kDatagramKey = RDMA_UDP_QKEY;

}  // namespace dapple::verbs
