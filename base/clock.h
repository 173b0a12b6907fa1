#pragma once

#include <chrono>
#include <ctime>

namespace dapple {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline kNever = Deadline::max();

inline timespec to_timespec(Clock::duration span) noexcept {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
    return {seconds.count(), std::chrono::nanoseconds(span - seconds).count()};
}

}  // namespace dapple
