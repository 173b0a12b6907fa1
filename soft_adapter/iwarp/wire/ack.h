#pragma once

#include <cstdint>
#include <optional>

#include "soft_adapter/iwarp/wire/wire.h"

namespace dapple::soft::iwarp {

// What an InfiniBand acknowledgement says and iWARP lacks. Two Dapples tell each other in an RDMA
// write of no bytes, whose tag and offset a receiver must not check, so any other peer ignores it.
// Each ack replaces the last, and none depends on its place among the other messages.
struct Ack {
    // Only the low bits of a count travel. No queue is deep enough to make that ambiguous.
    static constexpr std::uint32_t kCountBits = 24;
    static constexpr std::uint32_t kCountMask = (1U << kCountBits) - 1;

    // The least count that ends in `low_bits` and is not below `earlier`.
    static constexpr std::uint64_t widen(std::uint32_t low_bits, std::uint64_t earlier) noexcept {
        return earlier + ((low_bits - earlier) & kCountMask);
    }

    // Empty if the frame is anything else.
    static constexpr std::optional<Ack> decode(const Header& header) noexcept {
        if (header.key != kTag || header.opcode != Opcode::write || header.size != 0 ||
            !header.last || (header.offset & kMarkMask) != kMark) {
            return std::nullopt;
        }
        return Ack{.messages = static_cast<std::uint32_t>(header.offset) & kCountMask,
                   .credits = static_cast<std::uint32_t>(header.offset >> kCountBits) & kCountMask,
                   .wants_acks = (header.offset & kWantsAcks) != 0,
                   .wants_credit = (header.offset & kWantsCredit) != 0,
                   .lacks_receive = (header.offset & kLacksReceive) != 0};
    }

    constexpr Header encode() const noexcept {
        return {.opcode = Opcode::write,
                .last = true,
                .key = kTag,
                .offset = kMark | (lacks_receive ? kLacksReceive : 0) |
                          (wants_credit ? kWantsCredit : 0) | (wants_acks ? kWantsAcks : 0) |
                          std::uint64_t{credits & kCountMask} << kCountBits |
                          (messages & kCountMask)};
    }

    bool operator==(const Ack&) const = default;

    std::uint32_t messages;  // of the peer's that were carried out; acks and responses do not count
    std::uint32_t credits;   // receives that have ever been ready for the peer's messages
    bool wants_acks;         // the peer should ack each message at once
    bool wants_credit;       // a long send waits here, so the peer should tell of each new receive
    bool lacks_receive;      // for the peer's next message, which waits here

private:
    static constexpr RemoteKey kTag{0x4441'434B};  // "DACK"
    static constexpr std::uint64_t kMarkMask = 0xFFULL << 56;
    static constexpr std::uint64_t kMark = 0xDAULL << 56;  // no program's address begins so
    static constexpr std::uint64_t kWantsAcks = 1ULL << 48;
    static constexpr std::uint64_t kWantsCredit = 1ULL << 49;
    static constexpr std::uint64_t kLacksReceive = 1ULL << 50;
};

}  // namespace dapple::soft::iwarp
