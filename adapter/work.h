#pragma once

#include <dat2/dat_ib_extensions.h>
#include <dat2/udat.h>

#include <cstdint>
#include <span>

#include "adapter/keys.h"

// What goes into a queue pair and what comes out. Where DAT has a fitting type it is used as is,
// so that nothing is translated twice.
namespace dapple::adapter {

// The program's own array, valid only during the post. It has the layout of ibv_sge.
using Segment = DAT_LMR_TRIPLET;
using Segments = std::span<const Segment>;

// DAT_MEM_PRIV_* bits, with DAT_IB_MEM_PRIV_REMOTE_ATOMIC.
using Access = std::uint32_t;

// A datagram's receive begins with room for the network header, which counts in its length.
inline constexpr std::uint32_t kDatagramHeaderBytes = 40;

enum class Operation : std::uint8_t {
    send,
    send_invalidate,
    send_datagram,
    write,
    write_immediate,
    read,
    fetch_add,
    compare_swap,
    bind,
    // The rest appear only in completions.
    receive,
    receive_invalidate,
    receive_datagram,
    receive_write_immediate,
    marker,
    tagged_send,
    tagged_receive,
};

// Whether it fills the requester's own memory.
constexpr bool has_reply(Operation operation) noexcept {
    return operation == Operation::read || operation == Operation::fetch_add ||
           operation == Operation::compare_swap;
}

// 0 for an operation that names no remote memory.
constexpr Access remote_access_of(Operation operation) noexcept {
    switch (operation) {
        case Operation::write:
        case Operation::write_immediate:
            return DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
        case Operation::read:
            return DAT_MEM_PRIV_REMOTE_READ_FLAG;
        case Operation::fetch_add:
        case Operation::compare_swap:
            return DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
        default:
            return 0;
    }
}

class AddressHandle;

// An entry for a send queue. The DAT layer has checked the segments and the capabilities.
struct Request {
    Operation operation;
    // DAT_COMPLETION_* bits. SUPPRESS: a success leaves no completion. UNSIGNALLED: a success
    // notifies nobody. SOLICITED_WAIT: the peer's receive notifies. BARRIER_FENCE: earlier reads
    // and atomics finish before this starts.
    std::uint8_t flags;
    std::uint32_t length;  // of all the segments
    Segments segments;
    std::uint64_t cookie;

    // Each of these is set only for the operations that use it.
    std::uint64_t remote_address;
    RemoteKey remote_key;  // to access, or to invalidate
    std::uint32_t immediate;
    std::uint64_t add_or_compare;
    std::uint64_t swap;
    const AddressHandle* destination;
    std::uint32_t destination_queue;
};

struct Receive {
    Segments segments;
    std::uint64_t cookie;
    std::uint32_t length;  // of all the segments
    bool unsignalled;      // a success notifies nobody
};

struct Completion {
    DAT_HANDLE owner;  // the queue pair's; for a bind, the one given with it
    std::uint64_t cookie;
    std::uint32_t length;  // bytes moved, for sends too; 0 after a failure
    std::uint32_t detail;  // immediate data or the invalidated key, in host order
    DAT_DTO_COMPLETION_STATUS status;
    Operation operation;  // valid after a failure too
};

constexpr bool is_tagged(Operation operation) noexcept {
    return operation >= Operation::tagged_send;
}

// What a tagged operation's completion tells besides. Its `detail` is 1 if there is `data`.
struct Envelope {
    std::uint64_t tag;
    std::uint64_t data;
    DAT_HANDLE posted_to;
};

struct PolledCompletion : Completion {
    Envelope envelope;  // only if the operation is_tagged()
};

}  // namespace dapple::adapter
