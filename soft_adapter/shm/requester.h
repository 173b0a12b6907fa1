#pragma once

#include "soft_adapter/queue_pair.h"
#include "soft_adapter/shm/channel.h"

namespace dapple::soft::shm {

// The half of a connection that carries out a queue pair's requests.
//
// A request is done when its effect is certain. A write, read or atomic is done once the peer has
// consumed its frames. A send is done as soon as it is in the ring, if the peer is known to have a
// receive that is long enough, has placed the writes before it, and has not begun to close; so the
// usual send needs no acknowledgement.
class Requester {
public:
    Requester(QueuePair& queue_pair, Channel& channel) noexcept
        : queue_pair_(queue_pair), requests_(queue_pair.requests()), channel_(channel) {}

    bool try_now(const adapter::Request& request) noexcept;

    // False if nothing could be done.
    bool advance() noexcept;

    // See Link.
    bool awaits_silent_success() noexcept;

    // The peer has closed. Finishes what it consumed, and fails what it refused.
    void settle() noexcept;

    // The peer has posted at least this many receives.
    void learn_credit(std::uint32_t receives_posted) noexcept {
        if (gets_credit_ && is_before(credit_, receives_posted)) credit_ = receives_posted;
    }

    // Frames have come from the peer.
    void note_answer() noexcept { unanswered_ = 0; }

    // A request has failed, so the connection must break.
    bool has_failed() const noexcept { return failed_; }

private:
    static constexpr std::uint32_t kFramesOfABurst = 3;

    enum class Step : std::uint8_t { sent, blocked };

    bool try_any_now(const adapter::Request& request) noexcept;
    bool put_message(const adapter::Request& request) noexcept;

    bool collect() noexcept;
    void collect_reply(const Work& work, std::uint32_t consumed) noexcept;
    void finish_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept;

    Step send_next(Work& work) noexcept;
    bool is_permitted(const adapter::Request& request) const noexcept;
    DAT_DTO_COMPLETION_STATUS check(const adapter::Request& request) const noexcept;
    Step send_message(Work& work) noexcept;
    Step send_write(Work& work) noexcept;
    Step send_read(Work& work) noexcept;
    Step send_atomic(Work& work) noexcept;
    Step send_bind(Work& work) noexcept;
    Step offer(Work& work, FrameHeader header) noexcept;
    Step stream(Work& work, FrameHeader header, bool acknowledged) noexcept;
    bool should_offer(const Work& work) const noexcept;
    bool copy_if_better(Work& work) noexcept;
    bool copy_whole(const adapter::Request& request) noexcept;
    bool has_replies_due() noexcept;
    void mark_sent() noexcept;
    void conclude_offer() noexcept;

    bool has_credit() noexcept;
    // With credit, whether its receive is sure to take a message of that length. Relaxed: the count
    // of receives published it.
    bool fits_receive(std::uint32_t length) const noexcept {
        return length <= channel_.other().shortest_receive.load(std::memory_order_relaxed);
    }
    bool are_writes_placed() const noexcept {
        return channel_.out.tail() - writes_end_ >= channel_.out.tail() - channel_.out.released();
    }
    FrameHeader message_header(const adapter::Request& request) const noexcept;
    bool publish(FrameHeader header, std::uint64_t address) noexcept;

    QueuePair& queue_pair_;
    WorkQueue<Work>& requests_;
    Channel& channel_;

    std::uint32_t unanswered_ = 0;  // frames sent since the peer sent any
    bool gets_credit_ = false;
    std::uint32_t credit_ = 0;       // the peer's count of receives, as far as we know it
    std::uint32_t messages_ = 0;     // how many of them we have used
    std::uint32_t writes_end_ = 0;   // the frame after the last write that finished unacknowledged
    std::uint32_t noticed_end_ = 0;  // the frame after the last that asked for a notice

    std::uint32_t sent_ = 0;  // requests that are wholly in the ring
    // Of the request after those:
    bool begun_ = false;
    bool offered_ = false;
    bool unconfirmed_ = false;  // try_now() put it in the ring, and found the peer closing
    std::uint32_t bytes_sent_ = 0;

    // Of the oldest request's reply:
    std::uint32_t replies_taken_ = 0;
    std::uint32_t bytes_taken_ = 0;

    bool failed_ = false;
};

}  // namespace dapple::soft::shm
