#pragma once

#include <atomic>
#include <list>

#include "dapl/hooks/fault_rules.h"

// The parts of the fault hook.
namespace dapple::hooks {

// The rules of DAPPLE_FAULT, and how many chances each has had.
class Faults {
public:
    Faults(const std::vector<FaultRule>& rules, std::uint64_t seed);

    bool has(FaultRule::Action action) const noexcept;

    // Gives a chance to each rule of that action, and for a failure of that call. Returns the first
    // that takes it, or null.
    const FaultRule* draw(FaultRule::Action action, CallId call) noexcept;

private:
    struct Counted {
        FaultRule rule;
        std::uint64_t seed = 0;
        std::atomic<std::uint64_t> occasions = 0;
    };

    std::list<Counted> rules_;
};

// `calls` has the entries of the next layer, and gets those that hold completions back.
void start_delays(Faults& faults, DAPPLE_CALLS& calls);

}  // namespace dapple::hooks
