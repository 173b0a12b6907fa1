#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "adapter/queues.h"
#include "base/cache_aligned.h"

namespace dapple::queues {

// WQEs in the order they were posted, with room for a copy of each one's SGEs. A WQE stays in its
// place until it is popped. The owner keeps the queue from overflowing.
template <typename Wqe>
class WorkQueue {
public:
    explicit WorkQueue(adapter::QueueShape shape)
        : mask_(std::bit_ceil(std::max(shape.depth, 1U)) - 1),
          width_(shape.segments),
          wqes_(make_cache_aligned<Wqe>(std::size_t{mask_} + 1)),
          segments_(make_cache_aligned<adapter::Segment>((std::size_t{mask_} + 1) * width_)) {}

    bool empty() const noexcept { return head_ == tail_; }
    std::uint32_t size() const noexcept { return tail_ - head_; }
    Wqe& front() const noexcept { return wqes_[head_ & mask_]; }
    Wqe& operator[](std::uint32_t index) const noexcept { return wqes_[(head_ + index) & mask_]; }
    std::uint32_t index_of(const Wqe& wqe) const noexcept { return (slot_of(wqe) - head_) & mask_; }

    // The caller fills it.
    Wqe& push() noexcept { return wqes_[tail_++ & mask_]; }

    // Copies a WQE's SGEs, for one that is carried out after its post has returned.
    [[gnu::always_inline]] adapter::Segments keep(const Wqe& wqe,
                                                  adapter::Segments segments) noexcept {
        adapter::Segment* copy = &segments_[slot_of(wqe) * width_];
        // Nearly always one, for which a call to memmove would be the larger cost.
        if (segments.size() == 1) [[likely]] {
            *copy = segments.front();
        } else {
            std::ranges::copy(segments, copy);
        }
        return {copy, segments.size()};
    }

    void pop() noexcept {
        // Starting over keeps a deep queue that is seldom full to a few cache lines.
        if (++head_ == tail_) head_ = tail_ = 0;
    }

private:
    std::size_t slot_of(const Wqe& wqe) const noexcept { return &wqe - wqes_.get(); }

    std::uint32_t head_ = 0;
    std::uint32_t tail_ = 0;
    std::uint32_t mask_;
    std::uint32_t width_;
    CacheAligned<Wqe> wqes_;
    CacheAligned<adapter::Segment> segments_;
};

}  // namespace dapple::queues
