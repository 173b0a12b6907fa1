#pragma once

#include <bitset>
#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

#include "dapl/hooks/call.h"

// DAPPLE_FAULT, whose grammar is in docs/hooks.md.
namespace dapple::hooks {

inline constexpr std::size_t kMostFaultBytes = 4096;
inline constexpr std::chrono::hours kLongestDelay{1};

struct FaultRule {
    enum class Action : std::uint8_t { fail, delay, break_connection };

    // Whether it acts on its `occasion`th chance, the first being 1. The answer depends on nothing
    // but the arguments.
    bool fires(std::uint64_t occasion, std::uint64_t seed) const noexcept;

    Action action;
    std::bitset<kCallCount> calls;      // that fail
    DAT_RETURN status = DAT_SUCCESS;    // that they return
    std::chrono::microseconds delay{};  // of a completion

    std::uint64_t at = 0;  // if not 0, the one occasion
    std::uint64_t after = 0;
    double rate = 1;
};

// There is at least one rule. Throws std::invalid_argument, with the cause and the remedy.
std::vector<FaultRule> parse_fault_rules(std::string_view text);

}  // namespace dapple::hooks
