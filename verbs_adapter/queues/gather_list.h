#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "adapter/work.h"

namespace dapple::verbs {

static_assert(sizeof(adapter::Segment) == sizeof(ibv_sge));
static_assert(offsetof(adapter::Segment, virtual_address) == offsetof(ibv_sge, addr));
static_assert(offsetof(adapter::Segment, segment_length) == offsetof(ibv_sge, length));
static_assert(offsetof(adapter::Segment, lmr_context) == offsetof(ibv_sge, lkey));

// Points work requests at a program's segments: as they are, unless some are empty. Some devices
// take a length of 0 for 2 GiB, and with siw it crashes the kernel.
class GatherList {
public:
    explicit GatherList(std::uint32_t most_segments);

    // For a segment that is not empty, in a work request whose `num_sge` is 1 already. Drivers only
    // read the list.
    template <typename Work>
    static void point_at_one(Work& work, const adapter::Segment& segment) noexcept {
        work.sg_list = reinterpret_cast<ibv_sge*>(const_cast<adapter::Segment*>(&segment));
    }

    template <typename Work>
    void fill(Work& work, adapter::Segments segments) noexcept {
        const bool is_usual = segments.size() == 1 && segments.front().segment_length != 0;
        point(work, is_usual ? segments : without_empty(segments));
    }

    // siw refuses a receive with no segments, so after a refusal an empty one stands in.
    // Returns whether `work` is worth posting again.
    [[gnu::cold]] static bool pad(ibv_recv_wr& work) noexcept;

private:
    template <typename Work>
    static void point(Work& work, adapter::Segments segments) noexcept {
        work.sg_list = reinterpret_cast<ibv_sge*>(const_cast<adapter::Segment*>(segments.data()));
        work.num_sge = static_cast<int>(segments.size());
    }

    adapter::Segments without_empty(adapter::Segments segments) noexcept;

    std::unique_ptr<adapter::Segment[]> copy_;
};

}  // namespace dapple::verbs
