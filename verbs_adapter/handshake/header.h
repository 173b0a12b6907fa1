#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/byte_order.h"
#include "verbs_adapter/handshake/message.h"

// The layout of a message, in versions 8 and 9 of OFA DAPL's format. The private data follows it.
namespace dapple::verbs::handshake {

inline constexpr std::size_t kHeaderBytes = 148;

inline constexpr std::uint16_t kOldestVersion = 8;
inline constexpr std::uint16_t kVersion = 9;  // which added the MTU
inline constexpr std::uint32_t kLargestQueue = 0xffffff;

// A queue pair's address. It is laid over a sockaddr_in6, and is also the UD manager's IA address.
struct QueueAddress {
    // The sender's MTU, reads and datagram key are not here.
    static QueueAddress of(const End& end) noexcept;
    End end() const noexcept;

    std::uint16_t family;  // in the sender's byte order; 0 in a message
    BigEndian<std::uint16_t> lid;
    BigEndian<std::uint32_t> queue;
    Gid gid;
    BigEndian<std::uint16_t> grh_mark;  // OFA DAPL leaves it 0, and never reads it
    std::uint8_t unused;
    std::uint8_t queue_type;
};

struct Preamble {
    BigEndian<std::uint16_t> version;
    BigEndian<std::uint16_t> kind;
};

// The fields that name ports, ids and the managers' own queues are for ud_cm/packet.h.
struct Header {
    static Header of(const Message& message) noexcept;

    End sender() const noexcept;
    // Only a request or a reply must, since no queue pair is set up from the rest.
    bool describes_an_end() const noexcept;

    Preamble preamble;
    BigEndian<std::uint16_t> source_port;
    BigEndian<std::uint16_t> destination_port;
    BigEndian<std::uint32_t> source_queue;
    BigEndian<std::uint32_t> destination_queue;
    BigEndian<std::uint16_t> data_bytes;
    std::array<std::byte, 2> padding1;
    BigEndian<std::uint32_t> source_id;
    BigEndian<std::uint32_t> destination_id;
    std::uint8_t reads_in;
    std::uint8_t source_port_high;
    std::uint8_t destination_port_high;
    std::uint8_t resends;
    std::uint8_t mtu;
    std::array<std::byte, 3> padding2;
    QueueAddress source;
    QueueAddress destination;
    std::array<QueueAddress, 2> alternates;  // never used
};
static_assert(sizeof(Header) == kHeaderBytes && offsetof(Header, destination) == 64);

}  // namespace dapple::verbs::handshake
