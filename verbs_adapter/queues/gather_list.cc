#include "verbs_adapter/queues/gather_list.h"

#include <algorithm>

namespace dapple::verbs {

GatherList::GatherList(std::uint32_t most_segments)
    : copy_(std::make_unique_for_overwrite<adapter::Segment[]>(most_segments)) {}

adapter::Segments GatherList::without_empty(adapter::Segments segments) noexcept {
    const auto has_bytes = [](const adapter::Segment& one) { return one.segment_length != 0; };
    if (std::ranges::all_of(segments, has_bytes)) return segments;
    return {copy_.get(), std::ranges::copy_if(segments, copy_.get(), has_bytes).out};
}

bool GatherList::pad(ibv_recv_wr& work) noexcept {
    static constexpr adapter::Segment kEmpty{};
    if (work.num_sge != 0) return false;
    point(work, {&kEmpty, 1});
    return true;
}

}  // namespace dapple::verbs
