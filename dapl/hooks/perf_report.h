#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dapl/hooks/work.h"

// What the perf hook has counted.
namespace dapple::hooks {

// Bucket 0 has the zeroes, and bucket n the values from 2^(n-1) to below 2^n.
struct Histogram {
    static constexpr std::uint64_t least_in(std::size_t bucket) noexcept {
        return bucket == 0 ? 0 : std::uint64_t{1} << (bucket - 1);
    }

    void add(std::uint64_t value) noexcept {
        ++buckets[std::bit_width(value)];
        ++count;
        sum += value;
        most = std::max(most, value);
    }

    std::array<std::uint64_t, 65> buckets{};
    std::uint64_t count = 0;
    std::uint64_t sum = 0;
    std::uint64_t most = 0;
};

struct CallTally {
    Histogram nanoseconds;
    std::uint64_t failed = 0;
    std::uint64_t missed = 0;
};

struct OperationTally {
    std::uint64_t posted = 0;
    std::uint64_t failed = 0;
    Histogram bytes;        // of a request when it is posted, and of a receive when it completes
    Histogram nanoseconds;  // from the post until the program took a successful completion
};

struct EvdTally {
    std::string name;
    DAT_COUNT length = 0;
    std::uint64_t events = 0;
    std::uint64_t highest_fill = 0;
    bool fill_is_exact = true;
};

struct PerfReport {
    std::string table() const;
    std::string json() const;

    std::optional<std::string> ia_name;  // empty for the calls that belong to no open IA
    Deadline opened = Clock::now();
    bool closed = false;
    std::map<CallId, CallTally> calls;
    std::map<Operation, OperationTally> operations;
    std::vector<EvdTally> evds;
};

}  // namespace dapple::hooks
