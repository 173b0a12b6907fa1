#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>

#include "adapter/queues.h"

namespace dapple::soft {

inline void copy_posted(adapter::Request& to, const adapter::Request& from) noexcept { to = from; }

// Field by field, as they were stored a moment ago: a wider load would wait for those stores.
inline void copy_posted(adapter::Receive& to, const adapter::Receive& from) noexcept {
    to.cookie = from.cookie;
    to.length = from.length;
    to.unsignalled = from.unsignalled;
}

// Posted work, each item with its own copy of its segments. The owner keeps it from overflowing.
template <typename Work>
class WorkQueue {
public:
    explicit WorkQueue(adapter::QueueShape shape)
        : mask_(std::bit_ceil(std::max(shape.depth, 1U)) - 1),
          width_(shape.segments),
          items_(std::make_unique_for_overwrite<Work[]>(mask_ + 1)),
          segments_(std::make_unique_for_overwrite<adapter::Segment[]>((mask_ + 1) * width_)) {}

    bool empty() const noexcept { return head_ == tail_; }
    std::uint32_t size() const noexcept { return tail_ - head_; }
    Work& front() noexcept { return items_[head_ & mask_]; }
    Work& operator[](std::uint32_t index) noexcept { return items_[(head_ + index) & mask_]; }

    template <typename Posted>
    Work& push(const Posted& posted) noexcept {
        const std::size_t slot = tail_++ & mask_;
        adapter::Segment* segments = &segments_[slot * width_];
        // Nearly always one, for which a call to memmove would be the larger cost.
        if (posted.segments.size() == 1) [[likely]] {
            *segments = posted.segments.front();
        } else {
            std::copy(posted.segments.begin(), posted.segments.end(), segments);
        }
        Work& work = items_[slot];
        copy_posted(work, posted);
        work.segments = {segments, posted.segments.size()};
        return work;
    }

    void pop() noexcept {
        // Starting over keeps a deep queue that is seldom full to a few cache lines.
        if (++head_ == tail_) head_ = tail_ = 0;
    }

    void move_front_to(WorkQueue& other) noexcept {
        other.push(front());
        pop();
    }

private:
    std::size_t mask_;
    std::size_t width_;
    std::unique_ptr<Work[]> items_;
    std::unique_ptr<adapter::Segment[]> segments_;
    std::uint32_t head_ = 0;
    std::uint32_t tail_ = 0;
};

}  // namespace dapple::soft
