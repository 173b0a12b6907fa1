#pragma once

#include <array>
#include <cstdint>

namespace dapple::bench {

enum class Test : std::uint32_t { latency, bandwidth, connect, idle };
enum class Operation : std::uint32_t { send, write, read, fetch_add, compare_swap };

// What the target of a one-sided operation does meanwhile.
enum class Target : std::uint32_t {
    polls,  // calls dat_evd_dequeue
    spins,  // in a ping-pong of writes, watches its buffer and makes no DAT call
    sleeps  // blocks outside DAT
};

inline constexpr std::array kOperationNames = {"send", "write", "read", "fetch-add",
                                               "compare-swap"};
inline constexpr std::array kTargetNames = {"polls", "spins", "sleeps"};

inline const char* name_of(Operation operation) {
    return kOperationNames[static_cast<int>(operation)];
}

inline constexpr double kMebibyte = 1 << 20;
inline constexpr std::uint32_t kMaxSize = 1U << 30;
inline constexpr std::uint32_t kMaxWindow = 1024;
inline constexpr std::uint32_t kMaxEndpoints = 100'000;

// One measurement between two processes. The client sends it to the server as it is.
struct Job {
    // Change it with the layout or the protocol. It also tells byte orders apart.
    static constexpr std::uint32_t kVersion = 0xDA'BE'00'01;

    std::uint32_t version = kVersion;
    Test test = Test::latency;
    Operation operation = Operation::send;
    Target target = Target::polls;
    std::uint32_t size = 8;
    std::uint32_t window = 32;        // requests outstanding at once
    std::uint32_t endpoints = 0;      // connected, on the same EVD, and idle
    std::uint32_t pause_us = 0;       // in a ping-pong, between the ping and the first poll
    std::uint32_t check_payload = 0;  // a flag

    bool is_atomic() const noexcept { return operation >= Operation::fetch_add; }
    // Whether latency is half of an exchange, rather than the time from a post to its completion.
    bool is_ping_pong() const noexcept {
        return test == Test::latency && operation <= Operation::write && target != Target::sleeps;
    }

    // Throws if it makes no sense, whether it came from a person or from the network.
    void validate() const;
};

}  // namespace dapple::bench
