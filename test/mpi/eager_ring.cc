#include "test/mpi/eager_ring.h"

#include <sched.h>

namespace dapple::test {

EagerRing::EagerRing(Node& node, const Endpoint& ep)
    : ep_(ep),
      inbox_(node.region(kSlots * kSlotBytes)),
      outbox_(node.region(kSlots * kSlotBytes)) {}

void EagerRing::send(unsigned pattern, std::size_t size) {
    if (sent_ >= kSlots) expect_success(ep_.requests, sent_ - kSlots);
    const std::size_t offset = offset_of(sent_, size);
    const Region message = outbox_.part(offset, size + kLengthBytes);
    message.part(0, size).fill(pattern);
    message.from(size).set_word(size);
    const auto length = static_cast<DAT_SEG_LENGTH>(message.size);
    ok(ep_.write(message, {target_.virtual_address + offset, length, target_.rmr_context}, sent_));
    ++sent_;
}

std::size_t EagerRing::receive(unsigned pattern) {
    const Region length = inbox_.part(offset_of(received_, 0), kLengthBytes);
    for (const std::uint64_t end = now_us() + kPatience; length.word() == 0; sched_yield()) {
        REQUIRE(now_us() < end);
    }
    // A kernel driver's memcpy may be caught half-way, and may run backwards.
    if (device().tail_may_lead) pause_for(100);
    const std::size_t size = length.word();
    REQUIRE(size <= kLongestMessage);
    const Region message = inbox_.part(offset_of(received_, size), size);
    const auto is_whole = [&] { return message.holds(pattern); };
    REQUIRE((device().tail_may_lead ? eventually(is_whole) : is_whole()));
    length.set_word(0);
    ++received_;
    return size;
}

}  // namespace dapple::test
