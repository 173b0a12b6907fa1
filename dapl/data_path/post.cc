#include "dapl/data_path/post.h"

namespace dapple::post {

DAT_RETURN wrong_state(const Ep& ep) noexcept { return ep.wrong_state(); }

void shorten(Request& request, std::uint32_t length, std::span<adapter::Segment> storage) noexcept {
    std::size_t used = 0;
    for (std::uint32_t rest = length; rest != 0; ++used) {
        adapter::Segment& segment = storage[used] = request.segments[used];
        segment.segment_length = std::min(segment.segment_length, rest);
        rest -= segment.segment_length;
    }
    request.segments = storage.first(used);
    request.length = length;
}

// The adapters read into regions, so the window is traded for the LMR that it is bound to.
void find_window_segment(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                         DAT_LMR_TRIPLET* segment) {
    const Ep& ep = Ep::require(handle);
    require_argument(local != nullptr, 2);
    *segment = {local->virtual_address, local->segment_length, local->rmr_context};
    const auto binding = ep.ia().windows.find(adapter::RemoteKey{local->rmr_context});
    // An LMR's own remote key serves too, on the many devices where it equals the local one.
    if (!binding) return;
    const DAT_LMR_TRIPLET& bound = binding->range;
    const std::uint64_t offset = local->virtual_address - bound.virtual_address;
    require_argument(
        offset <= bound.segment_length && local->segment_length <= bound.segment_length - offset,
        2);
    if ((binding->privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) == 0) {
        throw Error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
    }
    segment->lmr_context = bound.lmr_context;
}

}  // namespace dapple::post
