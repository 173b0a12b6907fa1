#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <utility>
#include <vector>

#include "adapter/queues.h"
#include "base/cache_aligned.h"

namespace dapple::tagged {

// A record is in one list at a time, and takes no notice of which.
using Listed =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;
template <typename Record>
using List = boost::intrusive::list<Record, boost::intrusive::constant_time_size<false>>;

template <typename Record>
Record& take_first(List<Record>& list) noexcept {
    Record& first = list.front();
    list.pop_front();
    return first;
}

inline void unlist(Listed& record) noexcept {
    List<Listed>::node_algorithms::unlink(record.this_ptr());
}

struct PooledRecord : Listed {
    adapter::Segment* segments = nullptr;  // room for as many as its pool's shape says
    PooledRecord* next_spare = nullptr;
};

// Records for work that ends in any order. They are made as they are first needed, so a deep queue
// costs only the pages in use. The owner takes no more than the shape's depth.
template <typename Record>
class RecordPool {
public:
    explicit RecordPool(adapter::QueueShape shape)
        : width_(shape.segments),
          segments_(make_cache_aligned<adapter::Segment>(std::size_t{shape.depth} * width_)) {
        records_.reserve(shape.depth);
    }

    Record& take() noexcept { return has_spare() ? take_spare() : make(); }
    bool has_spare() const noexcept { return spare_ != nullptr; }
    Record& take_spare() noexcept {
        return static_cast<Record&>(*std::exchange(spare_, spare_->next_spare));
    }
    void give_back(Record& record) noexcept { record.next_spare = std::exchange(spare_, &record); }

    std::uint32_t number_of(const Record& record) const noexcept {
        return static_cast<std::uint32_t>(&record - records_.data());
    }
    // Null if no record has ever had that number.
    Record* find(std::uint64_t number) noexcept {
        return number < records_.size() ? &records_[number] : nullptr;
    }

private:
    [[gnu::cold, gnu::noinline]] Record& make() noexcept {
        Record& record = records_.emplace_back();
        record.segments = segments_.get() + std::size_t{number_of(record)} * width_;
        return record;
    }

    PooledRecord* spare_ = nullptr;
    std::vector<Record> records_;
    std::uint32_t width_;
    CacheAligned<adapter::Segment> segments_;
};

}  // namespace dapple::tagged
