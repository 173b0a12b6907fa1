#pragma once

#include <cstddef>

#include "test/api/fixture.h"

namespace dapple::test {

// What the role "predecessor" is told. It connects, and then leaves its process id to a successor
// that has memory of its own at the same address. Its socket stays open, so the test's process
// knows no more of the change than if it had been stopped meanwhile.
struct Succession {
    enum class Manner {
        exec,       // the same program starts over, and opens an IA
        reused_id,  // it exits, and a copy of it is forked with its id
    };
    enum class Moment {
        idle,
        sending,    // a large send of its own waits for a receive
        receiving,  // it is about to copy the first slice of the test's large send
    };

    static constexpr std::size_t kBytes = 2 * kMiB;
    static constexpr unsigned kSuccessorsPattern = 7;

    Manner manner;
    Moment moment;
    bool keeps_socket = true;
};

}  // namespace dapple::test
