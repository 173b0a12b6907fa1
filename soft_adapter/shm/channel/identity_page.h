#pragma once

#include <cstdint>

#include "base/mapping.h"
#include "soft_adapter/shm/channel/layout.h"

namespace dapple::soft::shm {

// A page that tells this process from any that comes to have its id: it is at a random address
// where the kernel places nothing by itself, and a forked child does not inherit it. Each direct
// copy begins with a word there, so in another process it fails before it reaches the payload.
class IdentityPage {
public:
    explicit IdentityPage(std::uint64_t identity);

    // Of its IdentityWords. 0 if no such address was to be had, and nobody may copy directly.
    std::uint64_t address() const noexcept {
        return reinterpret_cast<std::uint64_t>(page_.as<IdentityWords>());
    }

private:
    Mapping page_;
};

}  // namespace dapple::soft::shm
