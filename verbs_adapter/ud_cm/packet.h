#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/socket_address.h"
#include "verbs_adapter/handshake/header.h"

// What crosses the fabric, in the format of OFA DAPL's libdaploucm, versions 8 and 9.
namespace dapple::verbs::ud_cm {

using handshake::Kind;
using handshake::Message;

// The Q_Key of the manager's own queue pair, and of every datagram endpoint on its IA.
inline constexpr std::uint32_t kQKey = 0x78654321;

inline constexpr std::size_t kMostPacketBytes =
    handshake::kHeaderBytes + handshake::kMostPrivateBytes;

// An IA's manager: the one UD queue pair through which all its connections are arranged.
struct Station {
    std::uint16_t lid;
    std::uint32_t queue;
    handshake::Gid gid;  // zeros if unknown
    bool wants_grh;

    bool operator==(const Station&) const = default;
};

SocketAddress address_of(const Station& station) noexcept;
// Empty unless the LID is one port's and the queue pair can be a program's.
std::optional<Station> station_at(const SocketAddress& address) noexcept;

// One end of a dialogue.
struct Label {
    std::uint16_t lid;
    std::uint32_t queue;  // the station's
    std::uint32_t port;   // 24 bits. A listener's is its qualifier
    std::uint32_t id;     // its own name for the dialogue; 0 if it has none, or has not told it

    bool operator==(const Label&) const = default;
};

struct Envelope {
    Label source;
    Label destination;
    std::uint8_t resends;

    bool operator==(const Envelope&) const = default;
};

struct Packet {
    Envelope envelope;
    Message message;

    Station sender() const noexcept {
        const handshake::End& end = message.sender;
        return {end.lid, envelope.source.queue, end.gid, end.wants_grh};
    }

    bool operator==(const Packet&) const = default;
};

// Returns the length.
std::size_t encode(const Envelope& envelope, const Message& message,
                   std::span<std::byte, kMostPacketBytes> bytes) noexcept;

// Empty if it is malformed.
std::optional<Packet> decode(std::span<const std::byte> bytes);

}  // namespace dapple::verbs::ud_cm
