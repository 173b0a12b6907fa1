#pragma once

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/shm/channel/channel.h"
#include "soft_adapter/shm/receive_credit.h"
#include "soft_adapter/shm/requester.h"
#include "soft_adapter/shm/transfer.h"

namespace dapple::soft::shm {

// The half of a connection that acts on the peer's frames, in order. It trusts none of them.
// Replies go in the frame that asked, so they never queue behind this side's own requests.
class Responder {
public:
    Responder(ConnectedQueuePair& queue_pair, Channel& channel, Requester& requester,
              ReceiveCredit& credit) noexcept
        : queue_pair_(queue_pair),
          keys_(queue_pair.engine().keys()),
          channel_(channel),
          requester_(requester),
          credit_(credit) {}

    // False if nothing could be done.
    bool advance() noexcept;

    // A reader that keeps up with a stream takes each frame's line from the writer just before it
    // is written, and every message then costs the writer a cache miss. So a poller hangs back.
    bool is_hanging_back() noexcept {
        if (next_look_ == Deadline{}) [[likely]] {
            return false;
        }
        if (Clock::now() >= next_look_) next_look_ = {};
        return next_look_ != Deadline{};
    }

    // A message is waiting for a receive, or for the key that it names to be revoked.
    bool is_starved() const noexcept { return starved_; }

    // A frame was refused, so the connection must break.
    bool has_failed() const noexcept { return failed_; }

private:
    static constexpr std::uint32_t kFramesOfABurst = 2;
    static constexpr std::uint32_t kFramesOfAStream = 8;  // with none of ours among them
    static constexpr std::uint32_t kLongestStreamed = 256;
    static constexpr std::chrono::nanoseconds kPauseForAFrame{30};
    static constexpr std::chrono::nanoseconds kLongestPause{4000};

    enum class Step : std::uint8_t {
        blocked,
        consumed,
        streamed,  // consumed; it was short, and its sender does not wait to hear of it
    };

    bool is_between_messages() const noexcept {
        return bytes_received_ == 0 && !starved_ && !invalidated_;
    }
    bool is_streaming() const noexcept { return unanswered_ >= kFramesOfAStream; }
    bool take_short_message(RingReader& in) noexcept;
    Step take_any(RingReader& in) noexcept;
    void pace(std::uint32_t frames, Step last) noexcept;

    Step act_on(const Inbound& frame) noexcept;
    Step on_send(const Inbound& frame) noexcept;
    Step on_uncommon(const Inbound& frame) noexcept;
    Step on_send_offer(const Inbound& frame) noexcept;
    Step on_write_offer(const Inbound& frame) noexcept;
    Step on_immediate(const Inbound& frame) noexcept;
    Step on_atomic(const Inbound& frame) noexcept;

    const adapter::Receive* receive_for(const Inbound& frame) noexcept;
    [[gnu::cold]] bool invalidate(RemoteKey key) noexcept;
    Step finish_message(const Inbound& frame) noexcept;
    bool permits(const Inbound& frame, std::uint32_t bytes, Access access) const noexcept {
        return keys_.permits(frame.key.host(), frame.address, bytes, access, queue_pair_.origin());
    }
    [[gnu::cold]] Step refuse(DAT_DTO_COMPLETION_STATUS status) noexcept;

    ConnectedQueuePair& queue_pair_;
    const KeyView& keys_;
    Channel& channel_;
    Requester& requester_;
    ReceiveCredit& credit_;
    OfferTaker offer_;
    std::uint32_t bytes_received_ = 0;      // of the current message
    std::optional<RemoteKey> invalidated_;  // by it
    std::uint32_t unanswered_ = 0;          // frames since `own_tail_` moved
    std::uint32_t own_tail_ = 0;
    Deadline next_look_;
    bool starved_ = false;
    bool failed_ = false;
};

}  // namespace dapple::soft::shm
