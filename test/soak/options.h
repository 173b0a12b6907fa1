#pragma once

#include <chrono>
#include <cstdint>

namespace dapple::soak {

using Clock = std::chrono::steady_clock;

struct Options {
    char* ia;
    std::uint64_t seed;
    std::chrono::seconds duration;
    std::chrono::seconds patience;  // for anything that must happen
    std::uint32_t longest;          // message
    bool signals;
};

}  // namespace dapple::soak
