#pragma once

#include "soft_adapter/iwarp/frame_writer.h"
#include "soft_adapter/queue_pair.h"

namespace dapple::soft::iwarp {

// Turns a queue pair's requests into messages, and finishes them in order. As on any iWARP adapter,
// a send or write is done when TCP has it, and a read or atomic when its response has come.
class Requester {
public:
    Requester(QueuePair& queue_pair, FrameWriter& writer, const Terms& terms) noexcept;

    // Gives the writer what requests it has room for.
    void feed() noexcept;

    // The writer has sent a request's last message.
    void on_written() noexcept;

    // The request that the next response is for, or null if none is due.
    Work* awaiting_response() noexcept;
    void on_response() noexcept;
    // True once, if the next response is to the read that said we were ready.
    bool take_ready_response() noexcept { return std::exchange(ready_response_due_, false); }

    void fail_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept;
    bool has_failed() const noexcept { return failed_; }

    // Where a read asks for its response to be sent.
    static adapter::Segment sink_of(const Work& read) noexcept {
        return read.segments.empty() ? adapter::Segment{} : read.segments.front();
    }

private:
    void signal_ready(ReadySignals signal) noexcept;
    bool start(Work& work) noexcept;
    void add_send(const Work& work) noexcept;
    void add_write(const Work& work) noexcept;
    void add_read(const Work& work) noexcept;
    void add_atomic(Work& work) noexcept;
    void finish_what_is_done() noexcept;

    QueuePair& queue_pair_;
    WorkQueue<Work>& requests_;
    FrameWriter& writer_;
    std::uint32_t most_reads_;
    std::uint32_t reads_ = 0;    // and atomics, started and unanswered
    std::uint32_t started_ = 0;  // requests that the writer has or has had
    std::uint32_t written_ = 0;  // of those
    bool ready_response_due_ = false;
    bool failed_ = false;
};

}  // namespace dapple::soft::iwarp
