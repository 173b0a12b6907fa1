#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <cstdint>

namespace dapple::soak {

using Clock = std::chrono::steady_clock;

// The workers hold conversations. Each other part is a series of episodes beside them.
enum class Part : std::uint8_t { conversations, announcements, exits, execs, domains, tags };
inline constexpr std::array kPartNames = {"conversations", "announcements", "exits",
                                          "execs",         "domains",       "tags"};
using Parts = std::bitset<kPartNames.size()>;

struct Options {
    bool has(Part part) const { return parts[static_cast<std::size_t>(part)]; }

    char* ia;
    std::uint64_t seed;
    std::chrono::seconds duration;
    std::chrono::seconds patience;  // for anything that must happen
    std::uint32_t longest;          // message
    bool signals;
    Parts parts;
};

}  // namespace dapple::soak
