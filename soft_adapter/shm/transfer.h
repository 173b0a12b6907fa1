#pragma once

#include <cstdint>

#include "soft_adapter/shm/channel/channel.h"

// A large send or write, copied once, by both processes at the same time.
//
// The sender offers its segments. The receiver answers with the destination's, and each side then
// claims slices until none is left: the receiver pulls, and the sender, if it is polling, pushes.
// The receiver places the tail last and consumes the frame. If any copy fails it consumes the frame
// all the same, and the sender starts over through the ring.
namespace dapple::soft::shm {

// What fits in the ring goes faster through it: the kernel pins each page that it copies.
inline constexpr std::uint32_t kLeastDirectBytes = kRingBytes;

// The sender's part. It has one offer out at a time.
void prepare_offer(Channel& channel, const adapter::Request& request) noexcept;
// False if there was nothing to do.
bool assist_with_offer(Channel& channel, const adapter::Request& request) noexcept;
// While the reader is held: whether it has begun to take the offer.
bool is_offer_open(const Channel& channel) noexcept;
// Once the offer's frame is consumed.
bool was_offer_taken(const Channel& channel) noexcept;

// The receiver's part.
class OfferTaker {
public:
    enum class Outcome : std::uint8_t { waiting, placed, failed };

    // Call it again, with the same arguments, while either side is still at work.
    Outcome take(Channel& channel, adapter::Segments destination, std::uint32_t length) noexcept;

private:
    bool started_ = false;
    std::uint32_t pulled_ = 0;  // slices
};

}  // namespace dapple::soft::shm
