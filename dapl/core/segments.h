#pragma once

#include <cstdint>

#include "adapter/work.h"
#include "dapl/core/ia.h"

namespace dapple {

inline constexpr adapter::Access kAnyAccess = 0;  // programs send from write-only regions
inline constexpr adapter::Access kLocalWrite = DAT_MEM_PRIV_LOCAL_WRITE_FLAG;

// What a queue accepts as a list of local segments. `access` is one of the two above.
struct SegmentRules {
    const Pz* zone;
    std::uint32_t most_segments;  // at least 1
    std::uint32_t most_bytes;
};

// Holds a queue's posts to its rules.
class SegmentCheck {
public:
    SegmentCheck(Ia& ia, SegmentRules rules) noexcept : rules_(rules), regions_(ia.regions) {}

    const SegmentRules& rules() const noexcept { return rules_; }
    void set_rules(SegmentRules rules) noexcept { rules_ = rules; }

    // True for the usual list, one good segment that is not empty, and then sets `length`.
    [[gnu::always_inline]] bool admits_one(DAT_COUNT count, const adapter::Segment* first,
                                           adapter::Access access,
                                           std::uint32_t& length) const noexcept {
        if (count != 1 || first == nullptr) [[unlikely]] {
            return false;
        }
        length = first->segment_length;
        if (length - 1 >= rules_.most_bytes) [[unlikely]] {
            return false;
        }
        return is_usable(*first, length, access);
    }

    // Checks arguments 2 and 3 of a post, and fills in `work.segments` and `work.length`.
    template <typename Work>
    [[gnu::always_inline]] DAT_RETURN admit(DAT_COUNT count, const adapter::Segment* first,
                                            adapter::Access access, Work& work) const noexcept {
        work.segments = {first, static_cast<std::uint32_t>(count)};
        if (admits_one(count, first, access, work.length)) [[likely]] {
            return DAT_SUCCESS;
        }
        return admit_list(work.segments, access, work.length);
    }

private:
    DAT_RETURN admit_list(adapter::Segments segments, adapter::Access access,
                          std::uint32_t& length) const noexcept;

    // With no lock, so it may be false for a good segment: see RegionIndex.
    [[gnu::always_inline]] bool is_usable(const adapter::Segment& segment, std::uint32_t length,
                                          adapter::Access access) const noexcept {
        const auto is_in_zone = [&](const RegionIndex::Entry& region) {
            return (access == kAnyAccess ? region.zone() : region.writable_zone()) == rules_.zone;
        };
        const adapter::LocalKey key{segment.lmr_context};
        const RegionIndex::Entry* region = &last_region_.entry();
        if (region->key() != key || !is_in_zone(*region)) [[unlikely]] {
            region = regions_.find(key);
            if (region == nullptr || !is_in_zone(*region)) return false;
            last_region_.set(*region);
        }
        return region->covers(segment.virtual_address, length);
    }

    // Says exactly what is wrong with a segment, if anything. It takes the index's leaf lock.
    [[gnu::cold]] DAT_RETURN diagnose(const adapter::Segment& segment,
                                      adapter::Access access) const noexcept;

    SegmentRules rules_;
    mutable RegionIndex::Hint last_region_;
    RegionIndex& regions_;
};

}  // namespace dapple
