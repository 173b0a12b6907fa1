#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "adapter/queues.h"
#include "base/clock.h"

namespace dapple::verbs {

// Paces the attempts to reach a listener that is not there yet. The patience runs from the first
// refusal, since getting that far may have taken longer than all of it.
class Redial {
public:
    // Empty once the patience is spent.
    std::optional<Clock::duration> next_pause(Deadline now = Clock::now()) noexcept {
        if (!patience_ends_) patience_ends_ = now + adapter::kConnectPatience;
        if (now >= *patience_ends_) return std::nullopt;
        return std::min(std::exchange(pause_, 2 * pause_), *patience_ends_ - now);
    }

private:
    std::optional<Deadline> patience_ends_;
    Clock::duration pause_ = std::chrono::milliseconds(4);
};

}  // namespace dapple::verbs
