#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "adapter/lanes.h"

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

// Empty if it is malformed. It reads each word once, since the peer may still change the bytes.
[[gnu::always_inline]] inline std::optional<Packet> decode(Bytes bytes) noexcept {
    const auto word = [bytes](std::size_t index) {
        std::uint64_t raw = 0;
        std::memcpy(&raw, bytes.data() + index * sizeof raw, sizeof raw);
        asm("" : "+r"(raw));
        return BigEndian<std::uint64_t>::from_raw(raw).host();
    };
    if (bytes.size() < Header::kShortest) return std::nullopt;
    const std::uint64_t first = word(0);
    const bool has_data = (first >> 56 & kHasData) != 0;
    const std::size_t size = has_data ? Header::kLongest : Header::kShortest;
    if (bytes.size() < size) return std::nullopt;

    const Packet packet{{.type = static_cast<Type>(first >> 56 & ~kHasData),
                         .has_data = has_data,
                         .number = static_cast<std::uint32_t>(first >> 32) % Header::kNumbers,
                         .length = static_cast<std::uint32_t>(first),
                         .tag = word(1),
                         .data = has_data ? word(2) : 0},
                        bytes.subspan(size)};
    const Type type = packet.header.type;
    const bool is_whole = type == Type::eager
                              ? packet.payload.size() == packet.header.length
                              : type > Type::eager && type <= Type::credit && bytes.size() == size;
    if (!is_whole) return std::nullopt;
    return packet;
}

}  // namespace dapple::tagged
