#pragma once

#include <cstddef>

#include "test/soak/options.h"

namespace dapple::soak {

// What the process holds of the things that a library could leave behind.
struct Census {
    static Census take();

    // Fails unless the process comes back to this. A thread or a socket may take a moment to go.
    void await_return(const char* when, Clock::duration patience) const;

    bool exceeds(const Census& other) const {
        return descriptors > other.descriptors || threads > other.threads ||
               shared_mappings > other.shared_mappings;
    }

    std::size_t descriptors;
    std::size_t threads;
    std::size_t shared_mappings;
};

}  // namespace dapple::soak
