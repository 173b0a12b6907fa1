#pragma once

#include <boost/intrusive/set_hook.hpp>
#include <cstdint>
#include <memory>

#include "base/clock.h"
#include "verbs_adapter/connection/redial.h"
#include "verbs_adapter/handshake/carrier.h"
#include "verbs_adapter/ud_cm/packet.h"

namespace dapple::verbs::ud_cm {

// All that a station remembers of one dialogue. It outlasts the dialogue for as long as a packet
// about it may still come, or has still to arrive.
struct Link
    : boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>,
      std::enable_shared_from_this<Link> {
    enum class State : std::uint8_t {
        requesting,  // repeats the request
        replied,     // waits for confirm()
        pending,     // the program has the request
        withdrawn,   // it still has, but the caller has given up
        accepting,   // repeats the reply
        connected,
        closing,   // repeats the disconnect
        answered,  // has had the last word, and repeats it whenever the peer asks again
        over,      // only keeps a late copy of the request from passing for a new one
    };

    // A link's timer is running while it is in the schedule.
    friend bool operator<(const Link& one, const Link& other) noexcept {
        return one.due < other.due;
    }

    State state = State::over;
    bool is_caller = false;
    Station peer{};
    Envelope envelope{};  // from here to the peer
    Message last{};       // that was sent, or is to be
    handshake::Party* party = nullptr;
    adapter::Cause cause = adapter::Cause::unknown;  // of its end, or of the wait

    Deadline due;
    unsigned sends = 0;  // of `last`, by the timer
    Redial redial;

    // A callee tells a copy of the request from a new one by these.
    std::uint32_t callers_queue = 0;
    Deadline requested;
};

}  // namespace dapple::verbs::ud_cm
