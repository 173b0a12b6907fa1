#pragma once

#include <array>
#include <cstdint>

namespace dapple::topology {

// Where a field lies, in bits from the start, as the InfiniBand specification's tables give it.
// It lies within one byte, or fills whole bytes.
struct Field {
    unsigned offset;
    unsigned length;
};

// A management attribute as it is on the wire.
struct Attribute {
    std::array<std::uint8_t, 64> bytes{};

    constexpr std::uint64_t get(Field field) const {
        std::uint64_t value = 0;
        for (unsigned i = first_byte(field); i <= last_byte(field); ++i) {
            value = value << 8 | bytes[i];
        }
        return value >> shift(field) & mask(field);
    }

    constexpr void set(Field field, std::uint64_t value) {
        std::uint64_t bits = mask(field) << shift(field);
        value <<= shift(field);
        for (unsigned i = last_byte(field); bits != 0; --i, bits >>= 8, value >>= 8) {
            bytes[i] = (bytes[i] & ~bits) | (value & bits);
        }
    }

    bool operator==(const Attribute&) const = default;

private:
    static constexpr unsigned first_byte(Field field) { return field.offset / 8; }
    static constexpr unsigned last_byte(Field field) {
        return (field.offset + field.length - 1) / 8;
    }
    static constexpr unsigned shift(Field field) { return -(field.offset + field.length) % 8; }
    static constexpr std::uint64_t mask(Field field) { return ~0ULL >> (64 - field.length); }
};

namespace node_info {
inline constexpr Field kType{16, 8};
inline constexpr Field kPortCount{24, 8};
inline constexpr Field kSystemGuid{32, 64};
inline constexpr Field kNodeGuid{96, 64};
inline constexpr Field kPortGuid{160, 64};
inline constexpr Field kDevice{240, 16};
inline constexpr Field kVendor{296, 24};
}  // namespace node_info

namespace port_info {
inline constexpr Field kGidPrefix{64, 64};
inline constexpr Field kLid{128, 16};
inline constexpr Field kHasExtendedSpeeds{177, 1};  // bit 14 of CapabilityMask
inline constexpr Field kWidthEnabled{232, 8};
inline constexpr Field kWidthSupported{240, 8};
inline constexpr Field kWidthActive{248, 8};
inline constexpr Field kSpeedSupported{256, 4};
inline constexpr Field kState{260, 4};
inline constexpr Field kPhysicalState{264, 4};
inline constexpr Field kLmc{277, 3};
inline constexpr Field kSpeedActive{280, 4};
inline constexpr Field kSpeedEnabled{284, 4};
inline constexpr Field kNeighborMtu{288, 4};
inline constexpr Field kMtuCap{332, 4};
inline constexpr Field kSubnetTimeout{411, 5};
inline constexpr Field kExtendedSpeedActive{496, 4};
inline constexpr Field kExtendedSpeedSupported{500, 4};
inline constexpr Field kExtendedSpeedEnabled{507, 5};

// Two of the physical states.
inline constexpr unsigned kPolling = 2;
inline constexpr unsigned kLinkUp = 5;
}  // namespace port_info

namespace path_record {
inline constexpr Field kDestinationPrefix{64, 64};
inline constexpr Field kDestinationGuid{128, 64};
inline constexpr Field kSourcePrefix{192, 64};
inline constexpr Field kSourceGuid{256, 64};
inline constexpr Field kDlid{320, 16};
inline constexpr Field kSlid{336, 16};
inline constexpr Field kReversible{392, 1};
inline constexpr Field kPathCount{393, 7};
inline constexpr Field kPkey{400, 16};
inline constexpr Field kServiceLevel{428, 4};
inline constexpr Field kMtu{434, 6};
inline constexpr Field kRate{442, 6};
inline constexpr Field kPacketLifetime{450, 6};
}  // namespace path_record

}  // namespace dapple::topology
