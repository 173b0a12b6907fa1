#pragma once

#include <chrono>
#include <cstdint>

#include "adapter/network/port_plan.h"
#include "adapter/network/presence.h"
#include "soft_adapter/iwarp/wire/mpa.h"

namespace dapple::soft::iwarp {

// How many reads and atomics a peer may have outstanding here.
inline constexpr std::uint16_t kReadsIn = 128;

// How long a caller may take to send its request. A Dapple that is dropped calls again.
inline constexpr std::chrono::seconds kHandshakePatience{10};

// A responder must not send first. If the initiator has no way to say that it is ready, the
// responder waits this long for a frame from it, and then sends anyway.
inline constexpr std::chrono::milliseconds kResponderHold{250};

// An IA's settings.
struct Options {
    bool wants_crc;
    std::uint32_t longest_segment;
    std::chrono::seconds peer_timeout;
    network::Presence presence;
    network::PortPlan ports;
};

// What the two ends of a stream agreed.
struct Terms {
    bool initiator;
    bool crc;
    std::uint32_t reads_out;
    bool takes_empty_reads;            // the peer does
    ReadySignals ready;                // at most one
    std::uint32_t datagram_queue = 0;  // the peer's, on a route for datagrams

    // Two Dapples always agree on this, and then the ready signal and its answer are Acks. An
    // initiator that gets no such answer needs a read to find that out.
    bool offers_acks() const noexcept { return ready.write && (takes_empty_reads || !initiator); }
};

}  // namespace dapple::soft::iwarp
