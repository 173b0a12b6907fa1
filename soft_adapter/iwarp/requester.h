#pragma once

#include "base/fifo.h"
#include "soft_adapter/iwarp/credits.h"
#include "soft_adapter/iwarp/frame_writer.h"
#include "soft_adapter/iwarp/wire/ack.h"
#include "soft_adapter/queue_pair.h"

namespace dapple::soft::iwarp {

// Starts a queue pair's requests, and finishes them in order. As on InfiniBand, a request succeeds
// only when the peer is known to have carried it out. Messages are numbered from 1 for that, and a
// request's `end_mark` is the number of its last.
//
// iWARP has no acknowledgements. A Dapple peer sends Acks. Any other shows what it has done by
// answering a read, since it acts on messages in order, so an empty read follows those that matter.
class Requester {
public:
    Requester(QueuePair& queue_pair, FrameWriter& writer, const Terms& terms);

    // Gives the writer what requests it has room for, and the peer can take.
    void feed() noexcept;

    // The writer has sent a message of ours.
    void on_written() noexcept;

    // The peer's first frame shows whether it sends Acks.
    bool may_get_acks() const noexcept { return proof_ <= Proof::acks; }
    bool gets_acks() const noexcept { return proof_ == Proof::acks; }
    void on_other_frame() noexcept;
    // False if it tells of a message that was never sent.
    bool on_ack(const Ack& ack) noexcept;
    bool wants_acks() const noexcept { return wanted_ > confirmed_; }
    bool wants_credit() const noexcept { return wants_credit_; }

    std::uint64_t confirmed() const noexcept { return confirmed_; }
    // Whether there are suppressed requests whose fate nobody has asked about, and the asking.
    bool has_unasked() const noexcept {
        return messages_ > std::max({wanted_, asked_, confirmed_});
    }
    void ask_about_all() noexcept { wanted_ = messages_; }
    // The same, once those that are posted have started.
    void ask_about_posted() noexcept { asks_about_posted_ = true; }

    // Whether the peer will send something with nothing for either program to do, if the writer is
    // idle.
    bool is_answer_due() const noexcept {
        return !peer_lacks_receive_ && (!questions_.empty() || (gets_acks() && wants_acks()));
    }

    // Whether the oldest request lacks only the word that it succeeded.
    bool is_success_due() noexcept;

    // A response is arriving, which confirms all that was sent before its request.
    enum class Answers : std::uint8_t { nothing, empty_read, oldest_request };
    Answers on_response_begun() noexcept;
    Work& oldest() noexcept { return requests_.front(); }
    void on_response() noexcept;

    // The peer has ended the stream, for that reason.
    void on_terminate(Fault fault) noexcept;

    void finish_oldest(DAT_DTO_COMPLETION_STATUS status) noexcept;
    bool has_failed() const noexcept { return requests_.has_failed(); }

private:
    // What shows that the peer has carried out a send or write.
    enum class Proof : std::uint8_t {
        acks_or_reads,  // reads, until the peer's first frame
        acks,
        reads,
        none,  // the peer takes no empty reads, so it is enough that TCP has the message
    };

    // A read or an atomic that has not been answered.
    struct Question {
        std::uint64_t message;
        bool is_empty_read;
    };

    bool start(Work& work) noexcept;
    bool must_wait(const Work& work) noexcept;
    bool may_ask() const noexcept { return questions_.size() < most_reads_; }
    bool asks_by_read() const noexcept {
        return proof_ == Proof::reads || proof_ == Proof::acks_or_reads;
    }
    void ask_by_read() noexcept;
    void confirm(std::uint64_t message) noexcept;
    void count_finish() noexcept;

    QueuePair& queue_pair_;
    SendQueue& requests_;
    FrameWriter& writer_;
    const std::uint32_t most_reads_;
    const std::uint32_t most_unasked_;
    const Proof proof_without_acks_;
    Proof proof_;
    Credits credits_;
    Fifo<Question> questions_;
    std::uint32_t started_ = 0;  // requests that the writer has or has had
    std::uint32_t reads_ = 0;    // and atomics, among those

    // Each is the number of the last message that:
    std::uint64_t messages_ = 0;   // the writer was given
    std::uint64_t written_ = 0;    // TCP has
    std::uint64_t wanted_ = 0;     // somebody waits to hear about
    std::uint64_t asked_ = 0;      // is a Question
    std::uint64_t acked_ = 0;      // an Ack told of
    std::uint64_t confirmed_ = 0;  // the peer is known to have carried out

    bool asks_about_posted_ = false;
    bool wants_credit_ = false;
    bool peer_lacks_receive_ = false;
};

}  // namespace dapple::soft::iwarp
