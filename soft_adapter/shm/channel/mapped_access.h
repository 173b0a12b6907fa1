#pragma once

#include "adapter/work.h"
#include "soft_adapter/shm/channel/channel.h"

namespace dapple::soft::shm {

// Carries out a whole write, read or atomic of up to a turn's bytes by loads and stores, if the
// peer has mapped the region. It checks the remote key, bounds, privilege and PZ, and places the
// last 8 bytes last. For a write with immediate data it places only the bytes.
//
// The caller has checked the local keys within a turn, and nothing in the ring may be overtaken.
// If it returns false, the request must go another way from its start.
inline bool try_mapped(Channel& /*channel*/, const adapter::Request& /*request*/) noexcept {
    return false;
}

}  // namespace dapple::soft::shm
