#include "dapl/core/segments.h"

#include "dapl/core/calls.h"

namespace dapple {

DAT_RETURN SegmentCheck::admit_list(adapter::Segments segments, adapter::Access access,
                                    std::uint32_t& length) const noexcept {
    if (segments.size() > rules_.most_segments) return bad_argument(2);
    if (segments.data() == nullptr && !segments.empty()) return bad_argument(3);
    std::uint64_t total = 0;
    for (const adapter::Segment& segment : segments) {
        total += segment.segment_length;
        if (is_usable(segment, segment.segment_length, access)) continue;
        if (const DAT_RETURN status = diagnose(segment, access)) return status;
    }
    if (total > rules_.most_bytes) return failure(DAT_LENGTH_ERROR);
    length = static_cast<std::uint32_t>(total);
    return DAT_SUCCESS;
}

DAT_RETURN SegmentCheck::diagnose(const adapter::Segment& segment,
                                  adapter::Access access) const noexcept {
    if (segment.segment_length == 0) return DAT_SUCCESS;  // its other fields mean nothing

    const bool writing = access != kAnyAccess;
    const auto lock = regions_.lock();
    const auto* region = regions_.find(adapter::LocalKey{segment.lmr_context});
    if (region == nullptr || region->zone() != rules_.zone) {
        return failure(DAT_PROTECTION_VIOLATION,
                       writing ? DAT_PROTECTION_WRITE : DAT_PROTECTION_READ);
    }
    if (!region->covers(segment.virtual_address, segment.segment_length)) {
        return bad_argument(3);
    }
    if (!region->allows(access)) return failure(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
    return DAT_SUCCESS;
}

}  // namespace dapple
