#pragma once

#include <span>

#include "tool/inspect/fabric/player.h"

namespace dapple::inspect {

// Something that two players do, each way, with its data checked. Both run the one function.
struct Exercise {
    const char* name;
    void (*play)(Player& player);
};

// The first only connects, and all the others need that.
std::span<const Exercise> exercises();

}  // namespace dapple::inspect
