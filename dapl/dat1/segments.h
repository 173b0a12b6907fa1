#pragma once

#include <array>
#include <limits>

#include "dapl/dat1/status.h"

// Triplets. 2.0 reordered their fields, and cut their length to 32 bits.
namespace dapple::dat1 {

// A list is converted on the stack. No device takes a longer one.
inline constexpr DAT_COUNT kMostSegments = 256;

constexpr bool fits(DAT_VLEN length) noexcept {
    return length <= std::numeric_limits<DAT2_SEG_LENGTH>::max();
}

constexpr DAT2_LMR_TRIPLET to_dat2(const DAT_LMR_TRIPLET& given) noexcept {
    return {given.virtual_address, static_cast<DAT2_SEG_LENGTH>(given.segment_length),
            given.lmr_context};
}

constexpr DAT2_RMR_TRIPLET to_dat2(const DAT_RMR_TRIPLET& given) noexcept {
    return {given.target_address, static_cast<DAT2_SEG_LENGTH>(given.segment_length),
            given.rmr_context};
}

// Calls `use` with the 2.0 form of one triplet, or with null for null.
template <typename Triplet, typename Use>
[[gnu::always_inline]] inline DAT2_RETURN with_triplet(const Triplet* given, const Use& use) {
    decltype(to_dat2(*given)) converted;
    if (given != nullptr) [[likely]] {
        if (!fits(given->segment_length)) [[unlikely]] {
            return kTooLong;
        }
        converted = to_dat2(*given);
    }
    return use(given != nullptr ? &converted : nullptr);
}

// The same for a list, whose length is argument 2. Other faults are left for 2.0 to report.
template <typename Use>
[[gnu::always_inline]] inline DAT2_RETURN with_segments(DAT_COUNT count,
                                                        const DAT_LMR_TRIPLET* given,
                                                        const Use& use) {
    if (count > kMostSegments) [[unlikely]] {
        return bad_argument(2);
    }
    std::array<DAT2_LMR_TRIPLET, kMostSegments> converted;
    for (DAT_COUNT i = 0; given != nullptr && i < count; ++i) {
        if (!fits(given[i].segment_length)) [[unlikely]] {
            return kTooLong;
        }
        converted[i] = to_dat2(given[i]);
    }
    return use(given != nullptr && count > 0 ? converted.data() : nullptr);
}

}  // namespace dapple::dat1
