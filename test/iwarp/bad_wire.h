#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "test/iwarp/network.h"

namespace dapple::test {

// Joins two hosts, at 10.79.0.1 and .2, through a thread that mistreats their packets. Not every
// kernel has netem, and this one's losses follow from a seed.
class BadWire {
public:
    static constexpr std::int64_t kNever = INT64_MAX;

    static bool is_possible();

    BadWire(const Network& here, const Network& there);
    BadWire(const BadWire&) = delete;
    ~BadWire();

    // Each may change at any time.
    std::atomic<unsigned> loss_percent = 0;
    std::atomic<unsigned> longest_delay_us = 0;  // each packet has its own, so they overtake
    // These count down the bytes that `here` sends.
    std::atomic<std::int64_t> bytes_until_cut = kNever;    // then nothing passes, either way
    std::atomic<std::int64_t> bytes_until_reset = kNever;  // then a segment becomes a TCP reset

    std::atomic<unsigned> dropped = 0;

private:
    void carry();

    std::array<int, 2> ends_;
    std::atomic<bool> stopping_ = false;
    std::optional<Task> carrier_;
};

}  // namespace dapple::test
