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

    // Checks arguments 2 and 3 of a post, and fills in `work.segments` and `work.length`.
    template <typename Work>
    [[gnu::always_inline]] DAT_RETURN admit(Ia& ia, DAT_COUNT count, const adapter::Segment* first,
                                            adapter::Access access, Work& work) const noexcept {
        if (count == 1 && first != nullptr && first->segment_length <= most_bytes &&
            is_usable(ia, *first, access)) [[likely]] {
            work.segments = {first, 1};
            work.length = first->segment_length;
            return DAT_SUCCESS;
        }
        work.segments = {first, static_cast<std::uint32_t>(count)};
        return admit_list(ia, work.segments, access, work.length);
    }

private:
    // With no lock, so it may be false for a good segment: see RegionIndex.
    [[gnu::always_inline]] bool is_usable(const Ia& ia, const adapter::Segment& segment,
                                          adapter::Access access) const noexcept {
        const auto* region = ia.regions.find(adapter::LocalKey{segment.lmr_context});
        return region != nullptr && region->zone() == zone && region->allows(access) &&
               region->covers(segment.virtual_address, segment.segment_length);
    }

    DAT_RETURN admit_list(Ia& ia, adapter::Segments segments, adapter::Access access,
                          std::uint32_t& length) const noexcept;

    // Says exactly what is wrong with a segment, if anything. It takes the index's leaf lock.
    [[gnu::cold]] DAT_RETURN diagnose(Ia& ia, const adapter::Segment& segment,
                                      adapter::Access access) const noexcept;
};

}  // namespace dapple
