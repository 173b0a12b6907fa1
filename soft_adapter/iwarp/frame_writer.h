#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/fifo.h"
#include "soft_adapter/iwarp/terms.h"
#include "soft_adapter/iwarp/wire/wire.h"
#include "soft_adapter/key_table.h"
#include "soft_adapter/progress/poll_group.h"

namespace dapple::soft::iwarp {

// A message on its way out. It has no constructor, so a queue of them costs only the pages in use.
struct Outgoing {
    enum class Role : std::uint8_t { request, response, signal, interjection };

    Header first;  // its first frame's, but for `last` and `size`
    std::uint32_t length;
    Role role;

    // The payload is a request's segments, the bytes that a peer reads, or made up here.
    enum class Source : std::uint8_t { segments, exposed, control } source;
    const adapter::Request* request;
    adapter::Segment exposed;
    std::array<std::byte, AtomicRequest::kBytes> control;
};

class WriterObserver {
public:
    // The kernel has all of it.
    virtual void on_written(const Outgoing& message) noexcept = 0;

protected:
    ~WriterObserver() = default;
};

// Cuts messages into frames and writes many at a time, large payloads straight from where they lie.
// A frame follows from its message and its offset alone, so after a short write nothing need be
// kept: the frame is made again, and the part that went is skipped.
class FrameWriter {
public:
    enum class Result : std::uint8_t { drained, socket_full, socket_failed, key_revoked };

    // Requests may fill this much of the queue. The rest is for responses.
    static constexpr std::size_t kRequestRoom = 64;

    FrameWriter(const KeyView& keys, WriterObserver& observer, const Options& options, bool crc);

    std::size_t queued() const noexcept { return queue_.size(); }
    bool is_idle() const noexcept { return queue_.empty() && committed_.empty() && !interjection_; }

    // Queues a message with the next sequence number, for the caller to finish.
    Outgoing& add(Opcode opcode, Outgoing::Role role, Outgoing::Source source,
                  std::uint32_t length) noexcept;

    // Sends an empty frame ahead of every message that has not begun. It replaces an earlier one
    // that is still waiting.
    void interject(const Header& frame) noexcept { interjection_ = frame; }

    // Its bytes count against the group's turn. Once that is spent it writes one more batch, and
    // then gives `socket_full`, so that the rest goes when the socket is found writable.
    Result write(int socket, PollGroup& group) noexcept;

    // Gives its buffers' pages back to the system, unless it has something to send.
    void shed_memory() noexcept;

    // What must still be sent for the stream to end on a whole frame, then the ack, and then a
    // Terminate if there is a fault. It needs none of the program's memory afterwards.
    std::vector<std::byte> last_words(std::optional<Header> ack, std::optional<Fault> fault);

private:
    class Batch;

    Header frame_at(const Outgoing& message, std::uint32_t offset) const noexcept;
    bool is_readable(const Outgoing& message) const noexcept;
    bool needs_snapshot(const Outgoing& message) const noexcept;
    std::optional<Result> write_short(int socket, PollGroup& group) noexcept;
    Result write_any(int socket, PollGroup& group) noexcept;
    void queue_interjection() noexcept;
    void fill(Batch& batch) noexcept;
    void pass(std::size_t written) noexcept;
    void snapshot_front_frame() noexcept;

    const KeyView& keys_;
    WriterObserver& observer_;
    std::uint32_t most_payload_;
    bool crc_;

    Fifo<Outgoing> queue_;
    std::uint32_t offset_ = 0;  // of the oldest message's next frame
    std::uint32_t skip_ = 0;    // bytes of that frame that are written
    std::optional<Header> interjection_;
    std::array<std::uint32_t, queue_count> sequences_{};
    std::vector<std::byte> committed_;  // what is unsent of a snapshot
};

}  // namespace dapple::soft::iwarp
