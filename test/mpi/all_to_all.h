#pragma once

#include <array>

#include "test/api/peer.h"

namespace dapple::test {

// What a job's launcher tells each rank.
struct Job {
    static constexpr int kMostRanks = 64;

    int rank;
    int ranks;
    std::array<Listener, kMostRanks> listeners;
};

// Plays one rank: connects to every other at once, and exchanges checked messages with them all.
// It only ever polls, as MPIs do, and its request EVD holds one event.
void take_part_in_all_to_all(const Channel& launcher);

}  // namespace dapple::test
