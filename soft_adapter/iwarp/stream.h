#pragma once

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/iwarp/backlog.h"
#include "soft_adapter/iwarp/burst.h"
#include "soft_adapter/iwarp/context.h"
#include "soft_adapter/iwarp/receiver.h"
#include "soft_adapter/iwarp/stream_poller.h"

namespace dapple::soft::iwarp {

// A connection once its handshake is done: moves bytes between the socket and the two halves, and
// decides when it is over. A call that ends it closes the queue pair, which destroys the stream.
class alignas(kCacheLinePair) Stream final : Polled, WriterObserver, NonMovable {
public:
    Stream(Context& context, ConnectedQueuePair& queue_pair, Fd socket, const Terms& terms);
    ~Stream() override;

    void transmit() noexcept;
    void on_receive_posted() noexcept;
    void drain() noexcept;
    void on_queried() noexcept;
    bool is_success_due() noexcept { return requester_.is_success_due(); }

    adapter::Cause cause_of_end() const noexcept;

    // Hands the socket on to be closed. Only the destructor follows.
    void shut(bool broken) noexcept;

private:
    using Parser = FrameParser<Backlog>;

    enum class Input : std::uint8_t { open, ended, failed };

    // The least time that messages which the peer sent before it closed wait for their receives.
    static constexpr std::chrono::seconds kLastCall{1};
    // How long suppressed requests go without anyone asking what became of them. A close flushes
    // those that are still in doubt. It also bounds a held post's wait for an answer.
    static constexpr std::chrono::milliseconds kLongestDoubt{5};
    // That time starts again when so many more are confirmed, so busy streams are not disturbed.
    static constexpr std::uint64_t kMessagesToDispelDoubt = 64;
    // A stream that is quiet for one or two of these gives back its buffers' pages.
    static constexpr std::chrono::milliseconds kIdleCheckPeriod{600};
    // So that one busy stream leaves time for the others, and for the program.
    static constexpr unsigned kReadsPerTurn = 32;
    // Anything longer gains little from sharing a system call.
    static constexpr std::uint32_t kLongestHeld = 32 * 1024;

    // The kernel acknowledges longer segments by other rules, which peeking does not get round.
    static constexpr std::size_t kLongestPeek = 512;

    bool on_ready(std::uint32_t events) noexcept override;
    void flush() noexcept override;
    void on_written(const Outgoing& message) noexcept override;

    bool try_to_hold() noexcept;
    bool read(bool may_peek = false) noexcept;
    void read_last_words() noexcept;
    void discard_peeked() noexcept;
    void write() noexcept;
    void feed_writer() noexcept;
    void update_ack() noexcept;
    bool is_waiting_for_receive() const noexcept;
    std::optional<Fault> fault() const noexcept;
    std::optional<DAT_EVENT_NUMBER> ending() const noexcept;
    // The last thing that any entry point does.
    void settle() noexcept;

    void note_error(int error) noexcept;
    void note_peer_closed() noexcept;
    void start_last_call() noexcept;
    void on_last_call() noexcept;
    void on_hold_over() noexcept;
    void start_doubt() noexcept;
    void on_doubt() noexcept;
    void note_activity() noexcept;
    void start_idle_check() noexcept;
    void check_idleness() noexcept;
    void check_peer() noexcept;

    Context& context_;
    ConnectedQueuePair& queue_pair_;
    PollGroup& group_;
    StreamPoller& poller_;
    Fd socket_;
    FrameWriter writer_;
    Requester requester_;
    Acknowledger acknowledger_;
    Receiver receiver_;
    Backlog backlog_;
    Parser parser_;

    Input input_ = Input::open;
    Burst burst_;
    std::chrono::microseconds round_trip_;
    std::uint32_t held_posts_ = 0;
    std::uint32_t peeked_ = 0;  // bytes that are parsed, and still in the socket
    std::uint8_t peeks_left_ = 0;
    bool acked_at_once_ = false;        // the peer's last message, and nothing was posted since
    std::uint64_t renew_doubt_at_ = 0;  // a count of confirmed messages; 0 if the timer is off
    std::optional<Fault> own_fault_;
    bool may_send_;
    bool socket_full_ = false;
    bool output_failed_ = false;
    bool peer_has_closed_ = false;  // though there may be more to read
    bool out_of_time_ = false;
    bool was_cut_off_ = false;  // by a reset or a time-out
    bool fell_silent_ = false;  // it was the second
    bool graceful_ = false;
    bool checking_peer_ = false;
    bool was_queried_ = false;  // since the last post
    bool holds_memory_ = false;
    bool was_active_ = false;  // since the last check

    GroupTimer hold_timer_;
    GroupTimer last_call_timer_;
    GroupTimer peer_timer_;
    GroupTimer doubt_timer_;
    GroupTimer idle_timer_;
};

}  // namespace dapple::soft::iwarp
