#pragma once

#include "base/non_movable.h"

namespace dapple {

// While one lives, a fork on another thread waits. A child has only the forking thread, so a lock
// or a first initialisation that another thread was in would stay taken there for ever. That goes
// for those of libibverbs and librdmacm too. Guards may nest, and do not exclude each other.
//
// Never hold one while waiting for the program's code, which may itself fork.
class ForkGuard : NonMovable {
public:
    ForkGuard() noexcept { enter(); }
    ~ForkGuard() { leave(); }

    static void enter() noexcept;
    static void leave() noexcept;
};

}  // namespace dapple
