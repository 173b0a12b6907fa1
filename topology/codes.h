#pragma once

#include <array>
#include <cstdint>

// InfiniBand's codes for MTUs, rates, widths and speeds. A code that means nothing to us counts as
// the least there is, so that a path is never overstated.
namespace dapple::topology {

inline constexpr unsigned kLeastMtu = 256;
inline constexpr unsigned kMostMtu = 4096;

constexpr bool is_mtu_code(unsigned code) { return code >= 1 && code <= 5; }

constexpr unsigned mtu_bytes(unsigned code) {
    return is_mtu_code(code) ? kLeastMtu << (code - 1) : kLeastMtu;
}

// Rounds down.
constexpr std::uint8_t mtu_code(unsigned bytes) {
    std::uint8_t code = 1;
    while (is_mtu_code(code + 1) && mtu_bytes(code + 1) <= bytes) ++code;
    return code;
}

// By code, from the first. They were assigned as they were invented, so they are in no order.
inline constexpr unsigned kFirstRateCode = 2;
inline constexpr std::array<std::uint32_t, 23> kRatesMbps = {
    2'500,   10'000, 30'000, 5'000,   20'000,  40'000,  60'000,   80'000,
    120'000, 14'000, 56'000, 112'000, 168'000, 25'000,  100'000,  200'000,
    300'000, 28'000, 50'000, 400'000, 600'000, 800'000, 1'200'000};

constexpr std::uint32_t rate_mbps(unsigned code) {
    const unsigned index = code - kFirstRateCode;
    return kRatesMbps[index < kRatesMbps.size() ? index : 0];
}

constexpr std::uint8_t rate_code(std::uint32_t mbps) {
    for (unsigned index = 0; index < kRatesMbps.size(); ++index) {
        if (kRatesMbps[index] == mbps) return kFirstRateCode + index;
    }
    return kFirstRateCode;
}

// PortInfo gives a set of widths or of speeds as a mask. These tables ascend.
struct Width {
    unsigned bit;
    unsigned lanes;
};
inline constexpr std::array<Width, 5> kWidths = {{{1, 1}, {16, 2}, {2, 4}, {4, 8}, {8, 12}}};

// The speeds from FDR on have fields of their own, which we put above the others in one mask.
inline constexpr unsigned kExtendedSpeedShift = 4;
struct Speed {
    unsigned bit;
    std::uint32_t lane_mbps;
    const char* name;
};
inline constexpr std::array<Speed, 7> kSpeeds = {{{0x01, 2'500, "SDR"},
                                                  {0x02, 5'000, "DDR"},
                                                  {0x04, 10'000, "QDR"},
                                                  {0x10, 14'000, "FDR"},
                                                  {0x20, 25'000, "EDR"},
                                                  {0x40, 50'000, "HDR"},
                                                  {0x80, 100'000, "NDR"}}};

// The widths and speeds that a port runs at, or could.
struct LinkModes {
    unsigned widths = 0;
    unsigned speeds = 0;

    constexpr LinkModes operator&(LinkModes other) const {
        return {widths & other.widths, speeds & other.speeds};
    }

    // A text topology may not tell.
    constexpr bool is_known() const { return widths != 0 && speeds != 0; }

    // The best of each.
    constexpr const Width& width() const { return best(kWidths, widths); }
    constexpr const Speed& speed() const { return best(kSpeeds, speeds); }
    constexpr std::uint32_t rate_mbps() const { return width().lanes * speed().lane_mbps; }

private:
    template <typename Entry, std::size_t Size>
    static constexpr const Entry& best(const std::array<Entry, Size>& table, unsigned mask) {
        std::size_t index = Size - 1;
        while (index > 0 && (table[index].bit & mask) == 0) --index;
        return table[index];
    }
};

}  // namespace dapple::topology
