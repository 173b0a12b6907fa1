#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include "base/cache_aligned.h"

namespace dapple {

// A queue for one thread at a time that allocates only in reserve(). Unlike
// boost::circular_buffer it hands out a slot to fill in place, and indexes with a mask.
template <typename T>
class Fifo {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    Fifo() = default;
    explicit Fifo(std::size_t capacity) { reserve(capacity); }

    // Grows to hold at least `capacity` items. A failure changes nothing.
    void reserve(std::size_t capacity) {
        if (items_ && capacity <= mask_ + 1) return;
        const std::size_t slots = std::bit_ceil(std::max<std::size_t>(capacity, 1));
        auto larger = make_cache_aligned<T>(slots);
        for (std::size_t i = head_; i != tail_; ++i) larger[i & (slots - 1)] = items_[i & mask_];
        items_ = std::move(larger);
        mask_ = slots - 1;
    }

    bool empty() const noexcept { return head_ == tail_; }
    std::size_t size() const noexcept { return tail_ - head_; }

    T& front() noexcept { return items_[head_ & mask_]; }
    T& operator[](std::size_t index) noexcept { return items_[(head_ + index) & mask_]; }

    // An item's place in storage() is its position modulo that size.
    std::size_t front_position() const noexcept { return head_; }
    std::size_t slot_at(std::size_t position) const noexcept { return position & mask_; }
    std::size_t end_position() const noexcept { return tail_; }

    // The caller has reserved the room, and fills the slot.
    T& push() noexcept { return items_[tail_++ & mask_]; }
    T& push_front() noexcept { return items_[--head_ & mask_]; }
    void pop() noexcept { ++head_; }

    // Starts again at the first slot if empty, so that a long queue which is seldom full keeps to
    // a few cache lines.
    void rewind_if_empty() noexcept {
        if (empty()) head_ = tail_ = 0;
    }

    // All the slots, whose contents mean nothing while it is empty.
    std::span<T> storage() noexcept { return {items_.get(), items_ ? mask_ + 1 : 0}; }

private:
    CacheAligned<T> items_;
    std::size_t mask_ = 0;
    std::size_t head_ = 0;
    std::size_t tail_ = 0;
};

}  // namespace dapple
