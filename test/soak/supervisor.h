#pragma once

#include "test/soak/options.h"

namespace dapple::soak {

// Runs the parts, signals the workers if asked to, and prints the outcome. False if anything
// failed.
bool supervise(const Options& options);

}  // namespace dapple::soak
