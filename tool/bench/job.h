#pragma once

#include <array>
#include <cstdint>

#include "tool/bench/control.h"

namespace dapple::bench {

enum class Test : std::uint32_t { latency, bandwidth, connect, idle };
enum class Operation : std::uint32_t { send, write, read, fetch_add, compare_swap, tagged, inject };

// What the server does while it waits. In a ping-pong, both sides spin if it does.
enum class Target : std::uint32_t {
    polls,    // calls dat_evd_dequeue
    spins,    // in a ping-pong, watches its buffer's last byte and makes no DAT call
    sleeps,   // blocks outside DAT
    computes  // polls, and is busy outside DAT, in turn
};

// What the sender of a burst waits for before the next.
enum class Await : std::uint32_t { completions, answer };

// What a side of a ping-pong does last before it spins.
enum class SpinAfter : std::uint32_t {
    post,       // it polls before it posts
    completion  // it posts, takes the completion, and then polls
};

inline constexpr std::array kOperationNames = {"send",         "write",  "read",  "fetch-add",
                                               "compare-swap", "tagged", "inject"};
inline constexpr std::array kTargetNames = {"polls", "spins", "sleeps", "computes"};
inline constexpr std::array kAwaitNames = {"completions", "answer"};
inline constexpr std::array kSpinAfterNames = {"post", "completion"};

inline const char* name_of(Operation operation) {
    return kOperationNames[static_cast<int>(operation)];
}

inline constexpr double kMebibyte = 1 << 20;
inline constexpr std::uint32_t kMaxSize = 1U << 30;
inline constexpr std::uint32_t kMaxWindow = 1024;
inline constexpr std::uint32_t kMaxEndpoints = 100'000;
inline constexpr std::uint32_t kMaxBystanders = 12'000;  // so many messages fit in a peer's room
inline constexpr std::uint32_t kMaxPolls = 10'000'000;
inline constexpr std::uint32_t kMaxMicroseconds = 999'999;

// How a job's calls depart from a steady stream or a plain ping-pong.
struct Pattern {
    std::uint32_t burst = 0;  // posts back to back; 0 for a stream, or for a ball of one
    Await await = Await::completions;
    std::uint32_t signal_every = 1;  // the other requests' completions are suppressed
    std::uint32_t polls = 0;         // before each spin or computation, or every second ping
    SpinAfter spin_after = SpinAfter::post;
    std::uint32_t compute_us = 0;

    bool operator==(const Pattern&) const = default;
};

// What waits on each side, with tags of its own, and never matches.
struct Bystanders {
    std::uint32_t receives = 0;
    std::uint32_t messages = 0;

    bool operator==(const Bystanders&) const = default;
};

// One measurement between two processes.
struct Job {
    Test test = Test::latency;
    Operation operation = Operation::send;
    Target target = Target::polls;
    std::uint32_t size = 8;
    std::uint32_t window = 32;        // requests outstanding at once
    std::uint32_t endpoints = 0;      // connected, on the same EVD, and idle
    std::uint32_t pause_us = 0;       // in a ping-pong, between the ping and the first poll
    std::uint32_t check_payload = 0;  // a flag
    Pattern pattern;
    Bystanders bystanders;

    bool is_tagged() const noexcept { return operation >= Operation::tagged; }
    bool is_atomic() const noexcept { return operation >= Operation::fetch_add && !is_tagged(); }
    // Whether each message fills a receive.
    bool sends() const noexcept { return operation == Operation::send || is_tagged(); }
    // Whether the bytes go from this side to the other.
    bool pushes() const noexcept { return sends() || operation == Operation::write; }
    // Whether latency is half of an exchange, rather than the time from a post to its completion.
    bool is_ping_pong() const noexcept {
        if (test != Test::latency) return false;
        return sends() || (operation == Operation::write && target <= Target::spins);
    }
    bool times_its_polls() const noexcept { return target <= Target::spins && pattern.polls != 0; }
    // Every second ping follows some empty polls.
    bool hesitates() const noexcept { return target == Target::polls && pattern.polls != 0; }
    // Whether the messages of a burst must lie apart, since each one's bytes are looked at.
    bool has_slot_for_each() const noexcept { return is_ping_pong() || check_payload != 0; }

    // Throws if it makes no sense, whether it came from a person or from the network.
    void validate() const;
};

void send_job(const Control& control, const Job& job);
// `version` is the first word that came. Throws unless the job is valid.
Job receive_job(const Control& control, std::uint32_t version);

}  // namespace dapple::bench
