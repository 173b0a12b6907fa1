#pragma once

#include <algorithm>
#include <chrono>

#include "base/clock.h"

namespace dapple::soft {

// Tells when polls must not be taken as a sign of more: see Scheduler.
//
// A program that polls again just after its lease has lapsed was probably spinning on memory, for
// what the service thread then placed. It may only have been computing for as long as a lease, so
// the next lease is longer. If it does the same after that, it gets none for a while.
class LapseRecord {
public:
    static constexpr std::chrono::microseconds kShortestLease{200};

    Clock::duration shortest_lease() const noexcept {
        return is_suspected_ ? 2 * kShortestLease : kShortestLease;
    }
    bool allows_lease(Deadline now) const noexcept { return now >= banned_until_; }

    // The program's first poll after a lapse.
    void note_return(Deadline lapse, Deadline now) noexcept {
        if (now - lapse > kPromptReturn) {
            is_suspected_ = false;
        } else if (!is_suspected_) {
            is_suspected_ = true;
        } else {
            is_suspected_ = false;
            const bool is_relapse = now < banned_until_ + kLongestBan;
            ban_ = is_relapse ? std::min<Clock::duration>(2 * ban_, kLongestBan) : kShortestBan;
            banned_until_ = now + ban_;
        }
    }

private:
    static constexpr std::chrono::microseconds kPromptReturn{100};
    static constexpr std::chrono::milliseconds kShortestBan{2};
    static constexpr std::chrono::milliseconds kLongestBan{16};

    bool is_suspected_ = false;
    Clock::duration ban_ = kShortestBan;
    Deadline banned_until_;
};

}  // namespace dapple::soft
