#pragma once

#include <array>
#include <concepts>
#include <cstdint>

#include "topology/attribute.h"

// A cache is a header, the nodes, each followed by the keys of its ports, and then the ports.
namespace dapple::topology::format {

// An unaligned little-endian number, so that the records below have no padding.
template <std::unsigned_integral Host>
class Little {
public:
    Little() = default;
    constexpr Little(Host value) {
        for (unsigned i = 0; i < sizeof(Host); ++i) bytes_[i] = value >> 8 * i;
    }

    constexpr operator Host() const {
        Host value = 0;
#pragma GCC unroll 8  // which lets the compiler see that this is one load
        for (unsigned i = 0; i < sizeof(Host); ++i) value |= Host{bytes_[i]} << 8 * i;
        return value;
    }

private:
    std::array<std::uint8_t, sizeof(Host)> bytes_;
};

inline constexpr std::uint32_t kMagic = 0x8fe7832b;
inline constexpr std::uint32_t kVersion = 1;

struct Header {
    Little<std::uint32_t> magic;
    Little<std::uint32_t> version;
    Little<std::uint32_t> node_count;
    Little<std::uint32_t> port_count;
    Little<std::uint64_t> origin;
    Little<std::uint32_t> max_hops;
};

struct NodeRecord {
    Little<std::uint16_t> sma_lid;
    std::uint8_t sma_lmc;
    std::uint8_t enhanced_port0;
    Attribute switch_info;
    Little<std::uint64_t> guid;
    std::uint8_t type;
    std::uint8_t port_count;
    Attribute info;
    Attribute description;
    std::uint8_t key_count;
};

struct PortKey {
    Little<std::uint64_t> guid;
    std::uint8_t number;
};

struct PortRecord {
    PortKey key;
    std::uint8_t external_number;
    Little<std::uint16_t> lid;
    std::uint8_t lmc;
    Attribute info;
    Little<std::uint64_t> node;
    std::uint8_t has_remote;
    PortKey remote;
};

static_assert(sizeof(Header) == 28 && sizeof(NodeRecord) == 207 && sizeof(PortKey) == 9 &&
              sizeof(PortRecord) == 95);

}  // namespace dapple::topology::format
