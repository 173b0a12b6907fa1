#pragma once

#include <cstdint>

#include "topology/address.h"

namespace dapple::topology {

// What a connection between two ports may use. The codes are a PathRecord's, and so are also
// values of `ibv_mtu` and `ibv_rate`. What a text topology does not tell is 0.
struct Path {
    static constexpr std::uint16_t kDefaultPartition = 0xffff;

    Lid slid = 0;
    Lid dlid = 0;
    std::uint32_t hops = 0;  // links crossed; the SA does not tell, and leaves 0
    std::uint32_t mtu_bytes = 0;
    std::uint32_t rate_mbps = 0;  // nominal: 4X QDR is 40,000
    std::uint8_t mtu_code = 0;
    std::uint8_t rate_code = 0;
    std::uint8_t packet_lifetime = 0;  // 4.096 us times 2 to this power

    // A cache has neither, so only the SA changes these.
    std::uint8_t service_level = 0;
    std::uint16_t pkey = kDefaultPartition;

    bool from_sa = false;

    bool operator==(const Path&) const = default;
};

}  // namespace dapple::topology
