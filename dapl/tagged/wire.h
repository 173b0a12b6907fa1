#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "adapter/lanes.h"
#include "base/cpu.h"

// What travels on the message lane. docs/tagged.md has the format.
namespace dapple::tagged {

using Bytes = std::span<const std::byte>;

enum class Type : std::uint8_t {
    eager = 1,     // a whole message, whose bytes follow
    announcement,  // of a message of `length` bytes, which waits at its sender as `number`
    clearance,     // the bulk lane has a receive for the first `length` bytes of message `number`
    credit,        // gives back `number` buffers, and `length` bytes of room
};

struct Header {
    static constexpr std::uint32_t kShortest = 16;
    static constexpr std::uint32_t kLongest = 24;
    static constexpr std::uint32_t kNumbers = 1 << 24;

    Type type;
    bool has_data;
    std::uint32_t number;
    std::uint32_t length;
    std::uint64_t tag;
    std::uint64_t data;  // 0 if there is none
};

struct Packet {
    Header header;
    Bytes payload;  // empty unless it is eager
};

inline constexpr std::uint64_t kHasData = 0x80;  // beside the type

[[gnu::always_inline]] inline adapter::MessageHead encode(const Header& header) noexcept {
    using Word = BigEndian<std::uint64_t>;
    const std::uint64_t type =
        static_cast<unsigned>(header.type) | (header.has_data ? kHasData : 0);
    return {{Word(type << 56 | std::uint64_t{header.number} << 32 | header.length),
             Word(header.tag), Word(header.data)},
            header.has_data ? Header::kLongest : Header::kShortest};
}

// It is read once, since the peer may still change the bytes.
[[gnu::always_inline]] inline std::uint64_t word_of(Bytes bytes, std::size_t index) noexcept {
    std::uint64_t raw = 0;
    std::memcpy(&raw, bytes.data() + index * sizeof raw, sizeof raw);
    return BigEndian<std::uint64_t>::from_raw(in_register(raw)).host();
}

// False if it is malformed.
[[gnu::always_inline]] inline bool decode(Bytes bytes, Packet& packet) noexcept {
    if (bytes.size() < Header::kShortest) return false;
    const std::uint64_t first = word_of(bytes, 0);
    const bool has_data = (first >> 56 & kHasData) != 0;
    const std::size_t size = has_data ? Header::kLongest : Header::kShortest;
    const auto type = static_cast<Type>(first >> 56 & ~kHasData);
    const auto length = static_cast<std::uint32_t>(first);
    const std::size_t payload_size = type == Type::eager ? length : 0;
    if (type < Type::eager || type > Type::credit || bytes.size() != size + payload_size) {
        return false;
    }
    packet = {{.type = type,
               .has_data = has_data,
               .number = static_cast<std::uint32_t>(first >> 32) % Header::kNumbers,
               .length = length,
               .tag = word_of(bytes, 1),
               .data = has_data ? word_of(bytes, 2) : 0},
              {bytes.data() + size, payload_size}};
    return true;
}

// The same for an eager message with no remote data, which one comparison shows.
[[gnu::always_inline]] inline bool decode_plain(Bytes bytes, Packet& packet) noexcept {
    if (bytes.size() < Header::kShortest) return false;
    const Bytes payload = bytes.subspan(Header::kShortest);
    const auto length = static_cast<std::uint32_t>(payload.size());
    packet = {{.type = Type::eager, .length = length, .tag = word_of(bytes, 1)}, payload};
    return word_of(bytes, 0) == encode(packet.header).words[0].host();
}

}  // namespace dapple::tagged
