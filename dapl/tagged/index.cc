#include "dapl/tagged/index.h"

#include <new>
#include <span>
#include <utility>

namespace dapple::tagged {

void Index::put_at(Entry*& link, Entry& entry, Entry* next) noexcept {
    entry.next_in_bucket_ = next;
    if (next != nullptr) next->link_ = &entry.next_in_bucket_;
    entry.link_ = &link;
    link = &entry;
}

void Index::insert(Entry& entry) noexcept {
    Entry*& bucket = bucket_of(entry.key);
    if (Entry* first = find_from(bucket, entry.key)) {
        entry.link_ = nullptr;
        entry.later_ = first;
        entry.earlier_ = first->earlier_;
        entry.earlier_->later_ = first->earlier_ = &entry;
        return;
    }
    entry.earlier_ = entry.later_ = &entry;
    put_at(bucket, entry, bucket);
    if (++keys_ > bucket_count() / kBucketsForEachKey) grow();
}

void Index::erase(Entry& entry) noexcept {
    Entry& heir = *entry.later_;
    if (&heir == &entry) {
        *entry.link_ = entry.next_in_bucket_;
        if (entry.next_in_bucket_ != nullptr) entry.next_in_bucket_->link_ = entry.link_;
        --keys_;
        return;
    }
    heir.earlier_ = entry.earlier_;
    entry.earlier_->later_ = &heir;
    if (entry.link_ != nullptr) put_at(*entry.link_, heir, entry.next_in_bucket_);
}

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
