#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/non_movable.h"
#include "topology/path.h"

// PathRecord queries to the subnet administrator (SA).
namespace dapple::topology {

struct SaPatience {
    std::chrono::milliseconds timeout{500};  // for each attempt
    unsigned attempts = 3;
    std::chrono::milliseconds rest{10'000};  // after a failure, before the same is tried again

    Clock::duration total() const { return timeout * attempts; }
};

// A management datagram.
using Mad = std::array<std::uint8_t, 256>;

// Carries datagrams to and from the SA, and may lose them. Throws if the port cannot be used.
class SaChannel : NonMovable {
public:
    virtual ~SaChannel() = default;

    // A reply is expected until the deadline.
    virtual void send(const Mad& request, Deadline deadline) = 0;

    // Empty only once the deadline has passed.
    virtual std::optional<Mad> receive(Deadline deadline) = 0;
};

// Why libibumad cannot be loaded, with the remedy. Empty if it can.
std::string sa_library_obstacle();

// Through libibumad, from the local port with this GUID.
std::unique_ptr<SaChannel> open_sa_channel(Guid port);

// For one thread at a time.
class SaClient {
public:
    SaClient(std::unique_ptr<SaChannel> channel, SaPatience patience)
        : channel_(std::move(channel)), patience_(patience) {}

    // Empty if the SA has no such path. Throws if it has not said either by the last attempt, or
    // by `give_up`.
    std::optional<Path> query(Gid source, Gid destination, Deadline give_up = kNever);

private:
    std::unique_ptr<SaChannel> channel_;
    SaPatience patience_;
    std::uint32_t next_transaction_ = 1;
};

}  // namespace dapple::topology
