#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <optional>
#include <utility>

#include "adapter/queues.h"
#include "base/clock.h"
#include "base/descriptor_limit.h"
#include "base/repeats.h"

// What the transports' handshakes have in common.
namespace dapple::soft {

// Paces the attempts to reach a listener that is not there yet.
class Redial {
public:
    // Empty once patience has run out.
    std::optional<Clock::duration> next_pause() noexcept {
        if (Clock::now() >= patience_ends_) return std::nullopt;
        return std::exchange(pause_, std::min<Clock::duration>(2 * pause_, kLongestPause));
    }

    // The listener is there, and only busy.
    void renew_patience() noexcept { patience_ends_ = Clock::now() + adapter::kConnectPatience; }

private:
    static constexpr std::chrono::milliseconds kLongestPause{20};

    Deadline patience_ends_ = Clock::now() + adapter::kConnectPatience;
    Clock::duration pause_ = std::chrono::microseconds(250);
};

// For a failure on the service thread, where there is neither a call nor an event to tell of it.
inline void report_setup_failure(const std::exception& error) noexcept {
    adapter::Diagnosis why{};
    why.blame_this_process(error);
    if (why.detail == EMFILE) return report_descriptor_shortage("cannot set up a connection");
    std::array<char, 512> line{};
    std::snprintf(line.data(), line.size(), "cannot set up a connection: %s. %s", error.what(),
                  adapter::remedy_for_local_failure(why.detail));
    log_counted({"connections could not be set up", error.what()}, line.data());
}

}  // namespace dapple::soft
