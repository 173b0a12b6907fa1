#pragma once

#include <atomic>
#include <cstdint>

#include "base/non_movable.h"

namespace dapple::soft::shm {

// While this lives, an exit() sets a flag in shared memory. So a peer can tell a program that ends
// without disconnecting, as many do, from one that has crashed or was killed.
class ExitMark : NonMovable {
public:
    explicit ExitMark(std::atomic<std::uint32_t>& flag);
    ~ExitMark();

private:
    std::atomic<std::uint32_t>& flag_;
};

}  // namespace dapple::soft::shm
