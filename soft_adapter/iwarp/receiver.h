#pragma once

#include <array>
#include <memory>
#include <optional>

#include "soft_adapter/connected_queue_pair.h"
#include "soft_adapter/iwarp/acknowledger.h"
#include "soft_adapter/iwarp/requester.h"
#include "soft_adapter/iwarp/wire/frame_parser.h"

namespace dapple::soft::iwarp {

// Acts on the peer's frames. Each is checked in full before any of it is placed.
class Receiver final : public FrameSink {
public:
    Receiver(ConnectedQueuePair& queue_pair, Requester& requester, Acknowledger& acknowledger,
             FrameWriter& writer, const Terms& terms);

    std::optional<Destination> admit(const Header& header) noexcept override;
    bool finish(const Header& header) noexcept override;

    // The writer has sent a response.
    void on_response_written() noexcept { --responses_owed_; }

    // Faults if memory that a frame is still being placed in has lost its key.
    void recheck_destination() noexcept;

    bool has_heard() const noexcept { return has_heard_; }
    // The last frame was turned away only for want of a receive, or until its key is revoked.
    bool is_starved() const noexcept { return starved_; }
    bool was_terminated() const noexcept { return terminated_; }
    Fault peers_reason() const noexcept { return peers_reason_; }  // if so
    std::optional<Fault> fault() const noexcept { return fault_; }

private:
    using Admission = std::optional<Destination>;

    Admission admit_write(const Header& header) noexcept;
    Admission admit_read_response(const Header& header) noexcept;
    Admission admit_send(const Header& header) noexcept;
    Admission admit_lane_message(const Header& header) noexcept;
    Admission admit_control(const Header& header, std::uint32_t least, std::uint32_t most) noexcept;
    Admission into(adapter::Segments segments, std::uint32_t offset) noexcept;
    bool has_receive() noexcept;
    std::nullopt_t refuse(Fault fault) noexcept;

    void finish_ack(const Ack& ack) noexcept;
    void finish_send(const Header& header) noexcept;
    void finish_read_request() noexcept;
    void finish_atomic_request() noexcept;
    void finish_atomic_response() noexcept;
    void finish_terminate() noexcept;
    std::optional<Ack> as_ack(const Header& header) const noexcept;
    std::optional<Fault> check_access(RemoteKey key, std::uint64_t address, std::uint64_t bytes,
                                      Access access) const noexcept;

    ConnectedQueuePair& queue_pair_;
    const KeyView& keys_;
    Requester& requester_;
    Acknowledger& acknowledger_;
    FrameWriter& writer_;

    std::array<std::uint32_t, queue_count> sequences_{};  // of the last whole messages
    std::uint32_t send_bytes_ = 0;                        // of the current send
    std::uint32_t read_bytes_ = 0;                        // of the current read response
    std::uint32_t write_bytes_ = 0;                       // of the current write
    std::uint32_t last_write_length_ = 0;                 // for immediate data that follows it
    std::uint32_t responses_owed_ = 0;

    adapter::Segments placing_;  // registered memory that the current frame goes to
    adapter::Segment target_{};
    std::array<std::byte, kMostControlBytes> control_{};
    std::unique_ptr<std::byte[]> lane_message_;  // if the queue pair has a reader for them

    bool ready_send_due_;
    bool swallowing_ = false;  // the current frame is a ready signal
    bool has_heard_ = false;
    bool starved_ = false;
    bool terminated_ = false;
    Fault peers_reason_{};
    std::optional<Fault> fault_;
};

}  // namespace dapple::soft::iwarp
