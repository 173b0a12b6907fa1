#pragma once

#include <infiniband/verbs.h>

#include "adapter/queues.h"
#include "verbs_adapter/queues/completion_queue.h"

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

inline Wakes wakes_for_receives(const adapter::QueuePairConfig& config) noexcept {
    return config.notifies_only_if_solicited ? Wakes::if_solicited : Wakes::always;
}

// Fills in what a receive that succeeded has brought. `plain` is its operation if that is only
// data.
inline void describe_arrival(const ibv_wc& done, adapter::Operation plain,
                             adapter::Completion& out) noexcept {
    out.length = done.byte_len;
    out.detail = 0;
    out.status = DAT_DTO_SUCCESS;
    out.operation = plain;
    // Soft-RoCE passes on the kernel's bit for an invalidation, which libibverbs gives to
    // checksums. No device checks those on a connection.
    constexpr unsigned kInvalidated = IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK;
    if ((done.wc_flags & (IBV_WC_WITH_IMM | kInvalidated)) == 0) [[likely]] {
        return;
    }
    if ((done.wc_flags & kInvalidated) != 0 && plain == adapter::Operation::receive) {
        out.operation = adapter::Operation::receive_invalidate;
        out.detail = done.invalidated_rkey;
    } else if (done.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        out.operation = adapter::Operation::receive_write_immediate;
        out.detail = immediate_from_device(done.imm_data);
    }
}

}  // namespace dapple::verbs
