#pragma once

#include <dapple/tagged.h>

#include <cstdint>

#include "dapl/tagged/wire.h"

namespace dapple::tagged {

// What one end can take.
struct Terms {
    // For the messages of one connection that wait for receives.
    static constexpr std::uint32_t kOwnRoom = 4 << 20;

    // The room that a message needs, with that many bytes of its own.
    static constexpr std::uint32_t cost_of(std::uint32_t eager_bytes) noexcept {
        constexpr std::uint32_t kRecord = 256;
        return kRecord + eager_bytes;
    }

    constexpr bool can_work() const noexcept {
        return buffers >= 4 && buffers < Header::kNumbers &&
               buffer_bytes >= Header::kLongest + DAPPLE_TAG_INJECT_BYTES &&
               room / 4 >= buffer_bytes;
    }

    std::uint32_t buffers;  // packets that may be on their way
    std::uint32_t buffer_bytes;
    std::uint32_t room;
};

// The two kinds of credit on a message lane. Every packet takes one of the receiver's buffers until
// it has been read. A message also takes some of its room, until it has matched. So a receiver that
// is out of room holds up messages, and no clearance or credit.
//
// The last buffer is for a credit that gives buffers back, or both ends could run out at once.
class Flow {
public:
    explicit Flow(const Terms& own) noexcept : own_(own) {}

    const Terms& own_terms() const noexcept { return own_; }

    // As a sender.
    void open(const Terms& peer) noexcept {
        peer_ = peer;
        buffers_ = peer.buffers;
        room_ = peer.room;
    }
    bool allows(std::uint32_t cost) const noexcept { return buffers_ > 1 && room_ >= cost; }
    void spend(std::uint32_t cost) noexcept {
        --buffers_;
        room_ -= cost;
    }
    // False if it gives back more than was spent.
    bool take_credit(const Header& credit) noexcept {
        if (credit.number > peer_.buffers - buffers_ || credit.length > peer_.room - room_) {
            return false;
        }
        buffers_ += credit.number;
        room_ += credit.length;
        return true;
    }

    // As a receiver.
    void count_packet() noexcept { ++owed_buffers_; }
    // For a message that matches as it comes.
    void pass(std::uint32_t cost) noexcept { owed_room_ += cost; }
    // For one that waits. False if the sender has overrun its room.
    bool hold(std::uint32_t cost) noexcept {
        if (std::uint64_t{held_} + owed_room_ + cost > own_.room) return false;
        held_ += cost;
        return true;
    }
    void release(std::uint32_t cost) noexcept {
        held_ -= cost;
        owed_room_ += cost;
    }

    // Room goes back once it is half of what the sender could have, and so sooner as it runs out.
    bool is_credit_due() const noexcept {
        return are_buffers_due() || owed_room_ > (own_.room - held_) / 2;
    }
    bool allows_credit() const noexcept { return buffers_ > (are_buffers_due() ? 0 : 1); }
    // The caller sends it.
    Header give_credit() noexcept {
        const Header credit{.type = Type::credit, .number = owed_buffers_, .length = owed_room_};
        owed_buffers_ = owed_room_ = 0;
        return credit;
    }

private:
    bool are_buffers_due() const noexcept { return owed_buffers_ >= own_.buffers / 2; }

    const Terms own_;
    std::uint32_t held_ = 0;
    std::uint32_t owed_buffers_ = 0;
    std::uint32_t owed_room_ = 0;

    Terms peer_{};
    std::uint32_t buffers_ = 0;
    std::uint32_t room_ = 0;
};

}  // namespace dapple::tagged
