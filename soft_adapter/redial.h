#pragma once

#include <algorithm>
#include <exception>
#include <optional>
#include <system_error>
#include <utility>

#include "adapter/queues.h"
#include "base/clock.h"
#include "base/log.h"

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

// For a failure on the service thread, where there is no call to return an error from.
inline void report_setup_failure(const std::exception& error) noexcept {
    const auto* failure = dynamic_cast<const std::system_error*>(&error);
    const bool is_peers_fault = failure != nullptr && failure->code().value() == EPROTO;
    log_problem("cannot set up a connection: %s; %s", error.what(),
                is_peers_fault ? "run both ends on the same build of Dapple"
                               : "check the limits on open files (ulimit -n) and on memory "
                                 "(ulimit -v, vm.max_map_count)");
}

}  // namespace dapple::soft
