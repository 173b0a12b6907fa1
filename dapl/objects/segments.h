#pragma once

#include <cstdint>

#include "adapter/work.h"
#include "dapl/core/ia.h"

namespace dapple {

inline constexpr adapter::Access kAnyAccess = 0;  // programs send from write-only regions
inline constexpr adapter::Access kLocalWrite = DAT_MEM_PRIV_LOCAL_WRITE_FLAG;

// What a queue accepts as a list of local segments.
struct SegmentRules {
    const Pz* zone;
    std::uint32_t most_segments;  // at least 1
    std::uint32_t most_bytes;

    // True for the usual list, one good segment that is not empty, and then sets `length`.
    // admit_list() judges the rest.
    [[gnu::always_inline]] bool admits_one(const Ia& ia, DAT_COUNT count,
                                           const adapter::Segment* first, adapter::Access access,
                                           std::uint32_t& length) const noexcept {
        if (count != 1 || first == nullptr) [[unlikely]] {
            return false;
        }
        length = first->segment_length;
        if (length - 1 >= most_bytes) [[unlikely]] {
            return false;
        }
        return is_usable(ia, *first, length, access);
    }

    // Checks arguments 2 and 3 of a post, and sums their `length`.
    DAT_RETURN admit_list(Ia& ia, adapter::Segments segments, adapter::Access access,
                          std::uint32_t& length) const noexcept;

private:
    // With no lock, so it may be false for a good segment: see RegionIndex.
    [[gnu::always_inline]] bool is_usable(const Ia& ia, const adapter::Segment& segment,
                                          std::uint32_t length,
                                          adapter::Access access) const noexcept {
        const auto* region = ia.regions.find(adapter::LocalKey{segment.lmr_context});
        if (region == nullptr || region->zone() != zone || !region->allows(access)) [[unlikely]] {
            return false;
        }
        return region->covers(segment.virtual_address, length);
    }

    // Says exactly what is wrong with a segment, if anything. It takes the index's leaf lock.
    [[gnu::cold]] DAT_RETURN diagnose(Ia& ia, const adapter::Segment& segment,
                                      adapter::Access access) const noexcept;
};

}  // namespace dapple
