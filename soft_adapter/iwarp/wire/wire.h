#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "adapter/keys.h"
#include "base/byte_order.h"

// Frames as they are on the wire: MPA's framing (RFC 5044) around DDP (5041) and RDMAP (5040,
// 7306).
namespace dapple::soft::iwarp {

using adapter::RemoteKey;
using adapter::WireKey;
using Be16 = BigEndian<std::uint16_t>;
using Be32 = BigEndian<std::uint32_t>;
using Be64 = BigEndian<std::uint64_t>;

enum class Opcode : std::uint8_t {
    write,
    read_request,
    read_response,
    send,
    send_invalidate,
    send_solicited,
    send_solicited_invalidate,
    terminate,
    immediate,
    immediate_solicited,
    atomic_request,
    atomic_response,
};

// DDP's queues for untagged messages, each with its own sequence numbers from 1.
enum Queue : std::uint8_t {
    send_queue,
    request_queue,
    terminate_queue,
    atomic_response_queue,
    queue_count
};

constexpr bool is_tagged(Opcode opcode) noexcept {
    return opcode == Opcode::write || opcode == Opcode::read_response;
}

constexpr bool is_response(Opcode opcode) noexcept {
    return opcode == Opcode::read_response || opcode == Opcode::atomic_response;
}

constexpr Queue queue_of(Opcode opcode) noexcept {
    switch (opcode) {
        case Opcode::read_request:
        case Opcode::atomic_request:
            return request_queue;
        case Opcode::terminate:
            return terminate_queue;
        case Opcode::atomic_response:
            return atomic_response_queue;
        default:
            return send_queue;
    }
}

// Why a stream is ended: a Terminate message's layer, error type and error code.
enum class Fault : std::uint16_t {
    local_catastrophe = 0x0000,
    invalid_key = 0x0100,
    out_of_bounds = 0x0101,
    access_denied = 0x0102,
    key_not_for_stream = 0x0103,
    cannot_invalidate = 0x0109,
    rdmap_version = 0x0205,
    unexpected_opcode = 0x0206,
    stream_catastrophe = 0x0207,
    tagged_invalid_key = 0x1100,
    tagged_out_of_bounds = 0x1101,
    tagged_key_not_for_stream = 0x1102,
    tagged_ddp_version = 0x1104,
    invalid_queue = 0x1201,
    no_buffer = 0x1202,
    invalid_sequence = 0x1203,
    invalid_offset = 0x1204,
    message_too_long = 0x1205,
    untagged_ddp_version = 0x1206,
    bad_crc = 0x2002,
};

constexpr unsigned layer_and_type(Fault fault) noexcept {
    return static_cast<unsigned>(fault) >> 8;
}

constexpr bool is_protection_fault(Fault fault) noexcept {
    return layer_and_type(fault) == 0x01 || layer_and_type(fault) == 0x11;
}

// No receive could take the message.
constexpr bool is_buffer_fault(Fault fault) noexcept { return layer_and_type(fault) == 0x12; }

// DDP places sends and writes. RDMAP checks reads and atomics.
constexpr bool is_ddp_fault(Fault fault) noexcept { return layer_and_type(fault) >> 4 == 1; }

// A frame's header in host order.
struct Header {
    Opcode opcode;
    bool last;               // of its message
    std::uint32_t size;      // of the payload
    RemoteKey key;           // the steering tag, or the key to invalidate
    std::uint32_t sequence;  // if untagged
    std::uint64_t offset;    // an address if tagged, and otherwise a place in the message

    bool operator==(const Header&) const = default;
};

// These count MPA's length field.
inline constexpr std::uint32_t kTaggedHeaderBytes = 16;
inline constexpr std::uint32_t kUntaggedHeaderBytes = 20;
inline constexpr std::uint32_t kLengthBytes = 2;
inline constexpr std::uint32_t kCrcBytes = 4;  // present, as zeros, even when CRCs are off
inline constexpr std::uint32_t kMostTrailerBytes = 3 + kCrcBytes;
inline constexpr std::uint32_t kLongestSegment = 64768;  // that RFC 5044 lets a sender make

constexpr std::uint32_t header_bytes(Opcode opcode) noexcept {
    return is_tagged(opcode) ? kTaggedHeaderBytes : kUntaggedHeaderBytes;
}

// Both headers are whole words, so only the payload needs padding.
constexpr std::uint32_t padding_for(std::uint32_t payload) noexcept { return -payload % 4; }

constexpr std::uint32_t frame_bytes(const Header& header) noexcept {
    return header_bytes(header.opcode) + header.size + padding_for(header.size) + kCrcBytes;
}

inline constexpr std::uint8_t kTaggedBit = 0x80;
inline constexpr std::uint8_t kLastBit = 0x40;
inline constexpr std::uint8_t kVersion = 1;  // of DDP, and of RDMAP

// Fields in a row, at any alignment.
template <typename... Fields>
void put(std::byte* out, const Fields&... fields) noexcept {
    ((std::memcpy(out, &fields, sizeof fields), out += sizeof fields), ...);
}

template <typename... Fields>
void get(const std::byte* in, Fields&... fields) noexcept {
    ((std::memcpy(&fields, in, sizeof fields), in += sizeof fields), ...);
}

// Writes header_bytes() of them.
inline void encode(const Header& header, std::byte* out) noexcept {
    const bool tagged = is_tagged(header.opcode);
    const Be16 length(header_bytes(header.opcode) - kLengthBytes + header.size);
    const std::uint8_t ddp = (tagged ? kTaggedBit : 0) | (header.last ? kLastBit : 0) | kVersion;
    const std::uint8_t rdmap = kVersion << 6 | static_cast<std::uint8_t>(header.opcode);
    if (tagged) {
        put(out, length, ddp, rdmap, WireKey(header.key), Be64(header.offset));
    } else {
        put(out, length, ddp, rdmap, WireKey(header.key), Be32(queue_of(header.opcode)),
            Be32(header.sequence), Be32(header.offset));
    }
}

// The CRC is the one field that goes least significant byte first.
inline void put_crc(std::byte* out, std::uint32_t crc) noexcept {
    put(out, Be32(__builtin_bswap32(crc)));
}

// The payloads of the messages that carry no program's data.

struct ReadRequest {
    static constexpr std::uint32_t kBytes = 28;

    WireKey sink_key;
    Be64 sink_address;
    Be32 length;
    WireKey source_key;
    Be64 source_address;

    void encode(std::byte* out) const noexcept {
        put(out, sink_key, sink_address, length, source_key, source_address);
    }
    void decode(const std::byte* in) noexcept {
        get(in, sink_key, sink_address, length, source_key, source_address);
    }
};

struct AtomicRequest {
    static constexpr std::uint32_t kBytes = 52;
    static constexpr std::uint32_t kFetchAdd = 0;
    static constexpr std::uint32_t kCompareSwap = 2;

    Be32 operation;
    Be32 id;
    WireKey key;
    Be64 address;
    Be64 operand;       // to add, or to swap in
    Be64 operand_mask;  // the bits that carry no further, or that are swapped
    Be64 compare;
    Be64 compare_mask;

    void encode(std::byte* out) const noexcept {
        put(out, operation, id, key, address, operand, operand_mask, compare, compare_mask);
    }
    void decode(const std::byte* in) noexcept {
        get(in, operation, id, key, address, operand, operand_mask, compare, compare_mask);
    }
};

inline constexpr std::uint32_t kAtomicResponseBytes = 12;  // the request's ID, and the old value
inline constexpr std::uint32_t kImmediateBytes = 8;        // DAT's 4, and zeros
inline constexpr std::uint32_t kTerminateBytes = 4;        // a Fault; it may quote headers after

// Enough for any of them, and for a Terminate that quotes all it can.
inline constexpr std::uint32_t kMostControlBytes = 96;

}  // namespace dapple::soft::iwarp
