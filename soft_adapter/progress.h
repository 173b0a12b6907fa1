#pragma once

#include <memory>
#include <vector>

#include "base/reactor.h"
#include "soft_adapter/transport.h"

namespace dapple::soft {

// Decides who drives the transports: the program's threads while they poll, or the service thread.
//
// A program that polls in a tight loop makes the IA attended, and nobody is woken for traffic. It
// may stop at any moment, so it holds only a lease, which it renews by putting off an alarm. If the
// alarm goes off, the service thread takes over. Leases grow as the polling goes on, so that a
// short burst of polls delays a message only briefly and a long one is seldom interrupted.
class Progress : NonMovable {
public:
    using Transports = std::vector<std::unique_ptr<Transport>>;

    // This many polls within kBurstTime make a tight loop, and they must go on coming in each
    // lease.
    static constexpr std::uint32_t kPollsPerReview = 64;

    Progress(Reactor& reactor, const Transports& transports);

    // For the program's threads, under the mutex.
    void poll() noexcept {
        if (++polls_ % kPollsPerReview == 0) [[unlikely]] {
            review();
        }
        for (const auto& transport : transports_) transport->poll();
    }

    // Stands for kPollsPerReview polls that found completions waiting. A sender whose requests all
    // finish on the spot makes no others, and its core would be disturbed for each answer.
    void poll_for_many() noexcept {
        polls_ |= kPollsPerReview - 1;
        poll();
    }

    // For a transport's poll. Long copies have kept the program from polling often, so one more
    // prompt poll will be proof enough of a tight loop.
    void note_long_work() noexcept {
        last_review_ = Clock::now();
        polls_ |= kPollsPerReview - 1;
        if (attended_) renew(last_review_);
    }

    void hand_over() noexcept;

private:
    static constexpr std::chrono::microseconds kBurstTime{100};
    static constexpr std::uint32_t kPollsPerSweep = 16 * kPollsPerReview;
    static constexpr std::chrono::microseconds kShortestLease{200};
    static constexpr std::chrono::microseconds kLongestLease{4000};

    void review() noexcept;
    void renew(Deadline now) noexcept;
    void set_attended(bool attended) noexcept;
    bool sweep(Deadline now) noexcept;
    void on_alarm() noexcept;

    const Transports& transports_;
    std::uint32_t polls_ = 0;
    bool attended_ = false;
    Deadline last_review_;
    Deadline attended_since_;
    Deadline renew_at_;
    Deadline lease_ends_;
    Alarm alarm_;
    Watch alarm_watch_;
};

}  // namespace dapple::soft
