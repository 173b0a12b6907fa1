#pragma once

#include "test/api/fixture.h"

namespace dapple::test {

// One side of an MPI's channel for short messages. Each is written to the end of the peer's next
// slot, with its length last, and the receiver spins on that length and makes no DAT call.
class EagerRing {
public:
    static constexpr unsigned kSlots = 16;
    static constexpr std::size_t kLongestMessage = 12 * kKiB;

    EagerRing(Node& node, const Endpoint& ep);

    DAT_RMR_TRIPLET inbox() const { return inbox_.remote(); }
    void aim_at(DAT_RMR_TRIPLET peers_inbox) { target_ = peers_inbox; }

    // The caller keeps at most kSlots messages unanswered.
    void send(unsigned pattern, std::size_t size);
    // Checks the next message, and returns its size.
    std::size_t receive(unsigned pattern);

private:
    static constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
    static constexpr std::size_t kSlotBytes = kLongestMessage + kLengthBytes;

    // Where message number `count` of that size begins.
    static std::size_t offset_of(unsigned count, std::size_t size) {
        return count % kSlots * kSlotBytes + kLongestMessage - size;
    }

    Endpoint ep_;
    Region inbox_;
    Region outbox_;
    DAT_RMR_TRIPLET target_{};
    unsigned sent_ = 0;
    unsigned received_ = 0;
};

}  // namespace dapple::test
