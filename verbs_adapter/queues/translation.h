#pragma once

#include <infiniband/verbs.h>

#include "adapter/queues.h"
#include "adapter/queues/receive_queue.h"

// Between the adapter interface's terms and libibverbs', for all kinds of work queue.
namespace dapple::verbs {

DAT_DTO_COMPLETION_STATUS request_status(ibv_wc_status status) noexcept;
DAT_DTO_COMPLETION_STATUS receive_status(ibv_wc_status status) noexcept;

// libibverbs takes immediate data in network order, but OFA DAPL passes on the program's four bytes
// as they lie in memory. Its peers must do the same.
constexpr __be32 immediate_to_device(std::uint32_t value) noexcept { return value; }
constexpr std::uint32_t immediate_from_device(__be32 bytes) noexcept { return bytes; }

inline adapter::Operation plain_receive(const adapter::QueuePairConfig& config) noexcept {
    return config.datagram ? adapter::Operation::receive_datagram : adapter::Operation::receive;
}

// Soft-RoCE passes on the kernel's bit for an invalidation, which libibverbs gives to checksums. No
// device checks those on a connection.
inline constexpr unsigned kInvalidated = IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK;

inline bool brings_only_data(const ibv_wc& cqe) noexcept {
    return (cqe.wc_flags & (IBV_WC_WITH_IMM | kInvalidated)) == 0;
}

// What a receive that succeeded has brought. `plain` is its operation if that is only data. A CQE
// does not say whether the message was solicited: see Notifies.
inline queues::Arrival arrival_of(const ibv_wc& cqe, adapter::Operation plain) noexcept {
    using adapter::Operation;
    if (brings_only_data(cqe)) [[likely]] {
        return {plain, cqe.byte_len};
    }
    if ((cqe.wc_flags & kInvalidated) != 0 && plain == Operation::receive) {
        return {Operation::receive_invalidate, cqe.byte_len, cqe.invalidated_rkey};
    }
    if (cqe.opcode != IBV_WC_RECV_RDMA_WITH_IMM) return {plain, cqe.byte_len};
    return {Operation::receive_write_immediate, cqe.byte_len, immediate_from_device(cqe.imm_data)};
}

}  // namespace dapple::verbs
