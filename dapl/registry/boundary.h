#pragma once

#include <exception>

#include "dapl/core/calls.h"

namespace dapple::registry {

// Runs the body of an exported call, and turns what it throws into a status as the provider does.
// The two thereby share the one line that a process prints about absent IAs.
template <typename Body>
DAT_RETURN at_boundary(Body body) {
    try {
        return body();
    } catch (const std::exception&) {
        return status_of_current_exception();
    }
}

}  // namespace dapple::registry
