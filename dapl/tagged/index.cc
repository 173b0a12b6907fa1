#include "dapl/tagged/index.h"

#include <new>
#include <span>
#include <utility>

namespace dapple::tagged {

void Index::grow() noexcept {
    const std::size_t count = bucket_count();
    std::unique_ptr<Entry*[]> larger(new (std::nothrow) Entry*[2 * count]());
    if (!larger) return;
    const auto old = std::exchange(buckets_, std::move(larger));
    --shift_;
    for (Entry* next : std::span(old.get(), count)) {
        while (next != nullptr) {
            Entry& entry = *std::exchange(next, next->next_in_bucket_);
            Entry*& bucket = bucket_of(entry.key);
            put_at(bucket, entry, bucket);
        }
    }
}

}  // namespace dapple::tagged
