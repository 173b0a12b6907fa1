#pragma once

#include <cstdint>

#include "tool/bench/link.h"
#include "tool/bench/timing.h"

namespace dapple::bench {

// The timed loops of latency and bandwidth. The client runs batches, and the server follows.
class Traffic {
public:
    Traffic(Link& link, const Control& control, const Job& job);

    // The client's part. For latency, it leaves the time of each iteration in laps().
    Seconds run(std::uint64_t iterations);
    void finish() const;
    Laps& laps() noexcept { return laps_; }
    // The time that the last run spent in the polls that come before its spins: the mean of
    // the two sides.
    Seconds polling() const noexcept { return polling_; }

    // The server's part, until the client finishes.
    void follow();

private:
    void ping(std::uint64_t end);
    void pong(std::uint64_t end);
    void serve_ball(std::uint64_t first, std::uint64_t end);
    void await_ball(std::uint64_t first);
    void replace_receives();
    void poll_before_spin();
    void time_polls();

    void stream(std::uint64_t end);
    std::uint64_t burst(std::uint64_t first, std::uint64_t end);

    void stream_sends(std::uint64_t end);
    void burst_sends(std::uint64_t end);
    void sink_sends(std::uint64_t end);

    void time_one_sided(std::uint64_t end);
    void stream_one_sided(std::uint64_t end);
    void burst_one_sided(std::uint64_t end);
    void release_target(std::uint64_t end);
    void be_target(std::uint64_t end);

    void prepare(std::uint64_t message);
    void verify_fetches(std::uint64_t end);
    void take_signal();

    Link& link_;
    const Control& control_;
    const Job job_;
    const std::uint32_t ball_;         // the messages in an iteration
    const bool watches_memory_;        // a ball is found by its last byte
    std::uint32_t used_receives_ = 0;  // by the last ball, and not yet replaced
    std::uint64_t next_ = 0;           // the first message of the current batch
    std::uint64_t verified_ = 0;       // the first read or atomic whose result has not been checked
    Laps laps_;
    Seconds polling_{};
};

}  // namespace dapple::bench
