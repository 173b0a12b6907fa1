#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "test/soak/delivery.h"

// What the supervisor and its workers share outside the library.
namespace dapple::soak {

inline constexpr unsigned kWorkers = 3;
inline constexpr unsigned kLanes = 2;

// Relaxed, so that counting gives TSan no ordering that the library lacks.
class Counter {
public:
    void add(std::uint64_t amount = 1) { value_.fetch_add(amount, std::memory_order_relaxed); }
    std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

private:
    std::atomic<std::uint64_t> value_ = 0;
};

// One process. A worker that is killed is replaced by its next life.
struct Identity {
    std::uint32_t worker;
    std::uint32_t life;
};

struct Listing {
    std::uint32_t life;
    std::uint32_t qualifier;  // 0 until the lane listens
};

enum class Phase : std::uint8_t { running, winding_down, closing };

// Sequentially consistent: none of this is hot.
struct Ledger {
    struct Lane {
        std::atomic<Listing> listing;
        std::atomic<std::uint32_t> mourned;       // deaths, of which it has no connection left
        std::atomic<bool> quiet;                  // it has ended its own calls for good
        std::array<Counter, kWorkers> successes;  // on its calls to each worker
    };

    struct Worker {
        std::atomic<std::uint32_t> life;  // advanced just before the kill
        std::array<Lane, kLanes> lanes;
    };

    struct Totals {
        Counter connections, operations, bytes, failed_operations, datagrams;
        Counter resizes, regions, revocations, software_events;
        Counter announcements, exits, execs;
        Counter domain_episodes, bursts_apart, bursts_on_one_evd, bursts_on_one_srq;
        Counter bursts_while_tied, bursts_after_parting, ties, foreign_binds, tie_revocations;
        Counter tag_episodes, tags_by_name, tags_by_mask, tags_claimed, tags_flushed;
        Counter orphaned_handshakes, orphaned_connections;
    };

    bool is_dead(Identity process) const { return workers[process.worker].life != process.life; }
    Delivery& delivery(std::uint64_t seed, unsigned sender) {
        return deliveries[seed % deliveries.size()][sender];
    }

    std::atomic<Phase> phase;
    std::atomic<std::uint32_t> deaths;
    std::atomic<bool> failed;
    Counter news;  // of a change that lanes must wake up to
    std::array<Worker, kWorkers> workers;
    std::array<std::array<Delivery, 2>, 4096> deliveries;
    Totals totals;
};

}  // namespace dapple::soak
