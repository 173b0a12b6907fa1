#pragma once

#include "base/non_movable.h"
#include "soft_adapter/mapped/address_space.h"

namespace dapple::soft::mapped {

// While this lives, a forked child copies the pages that it would share with its parent, and fork()
// returns in the parent only when it has. A process has one at a time.
class ForkParting : NonMovable {
public:
    explicit ForkParting(AddressSpace& space) noexcept;
    ~ForkParting();

    // Whether it was made by an ancestor of this process.
    bool is_inherited() const noexcept;

private:
    AddressSpace& space_;
};

}  // namespace dapple::soft::mapped
