#pragma once

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/iwarp/backlog.h"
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
    bool is_success_due() noexcept { return requester_.is_success_due(); }

    // Hands the socket on to be closed. Only the destructor follows.
    void shut(bool broken) noexcept;

private:
    enum class Input : std::uint8_t { open, ended, failed };

    // The least time that messages which the peer sent before it closed wait for their receives.
    static constexpr std::chrono::seconds kLastCall{1};
    // How long suppressed requests go without anyone asking what became of them. A close flushes
    // those that are still in doubt.
    static constexpr std::chrono::milliseconds kLongestDoubt{5};
    // A stream that is quiet for one or two of these gives back its buffers' pages.
    static constexpr std::chrono::milliseconds kIdleCheckPeriod{600};
    // So that one busy stream leaves time for the others, and for the program.
    static constexpr unsigned kReadsPerTurn = 32;
    // Anything longer gains little from sharing a system call.
    static constexpr std::uint32_t kLongestHeld = 32 * 1024;

    bool on_ready(std::uint32_t events) noexcept override;
    void flush() noexcept override;
    void on_written(const Outgoing& message) noexcept override;

    bool read() noexcept;
    void write() noexcept;
    void feed_writer() noexcept;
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
    FrameParser parser_;

    Input input_ = Input::open;
    std::uint32_t held_posts_ = 0;
    std::optional<Fault> own_fault_;
    bool may_send_;
    bool socket_full_ = false;
    bool output_failed_ = false;
    bool peer_has_closed_ = false;  // though there may be more to read
    bool out_of_time_ = false;
    bool was_cut_off_ = false;  // by a reset or a time-out
    bool graceful_ = false;
    bool checking_peer_ = false;
    bool in_doubt_ = false;
    bool holds_memory_ = false;
    bool was_active_ = false;  // since the last check

    GroupTimer hold_timer_;
    GroupTimer last_call_timer_;
    GroupTimer peer_timer_;
    GroupTimer doubt_timer_;
    GroupTimer idle_timer_;
};

}  // namespace dapple::soft::iwarp
