#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/non_movable.h"

namespace dapple::tagged {

// A hash table in which the entries of each key form a queue. Only the first of a queue is in its
// bucket, so any number of entries with one key slow no other. No call can fail: short of memory to
// grow, it only gets slower.
class Index : NonMovable {
public:
    struct Key {
        std::uint64_t tag;
        std::uint64_t ignore;

        bool operator==(const Key&) const = default;
    };

    class Entry {
    public:
        Key key{};

    private:
        friend class Index;

        // The queue is a ring.
        Entry* earlier_ = nullptr;
        Entry* later_ = nullptr;
        // Set only in the first of a queue.
        Entry** link_ = nullptr;  // that points at it
        Entry* next_in_bucket_ = nullptr;
    };

    Index() : buckets_(std::make_unique<Entry*[]>(bucket_count())) {}

    // The first with that key, or null.
    [[gnu::always_inline]] Entry* find(Key key) const noexcept {
        return find_from(bucket_of(key), key);
    }

    [[gnu::always_inline]] void insert(Entry& entry, Key key) noexcept {
        entry.key = key;
        Entry*& bucket = bucket_of(key);
        if (Entry* first = find_from(bucket, key)) {
            entry.link_ = nullptr;
            entry.later_ = first;
            entry.earlier_ = first->earlier_;
            entry.earlier_->later_ = first->earlier_ = &entry;
            return;
        }
        entry.earlier_ = entry.later_ = &entry;
        put_at(bucket, entry, bucket);
        if (++keys_ > bucket_count() / kBucketsForEachKey) [[unlikely]] {
            grow();
        }
    }

    [[gnu::always_inline]] void erase(Entry& entry) noexcept {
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

private:
    // Most looks then meet no other key, whose entry would be a cache miss.
    static constexpr std::size_t kBucketsForEachKey = 4;

    std::size_t bucket_count() const noexcept { return std::size_t{1} << (64 - shift_); }

    // The top bits of a product depend on all the bits of its factors.
    Entry*& bucket_of(Key key) const noexcept {
        constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
        return buckets_[(key.tag - key.ignore) * kGoldenRatio >> shift_];
    }

    static Entry* find_from(Entry* entry, Key key) noexcept {
        while (entry != nullptr && entry->key != key) entry = entry->next_in_bucket_;
        return entry;
    }

    static void put_at(Entry*& link, Entry& entry, Entry* next) noexcept {
        entry.next_in_bucket_ = next;
        if (next != nullptr) next->link_ = &entry.next_in_bucket_;
        entry.link_ = &link;
        link = &entry;
    }

    [[gnu::cold]] void grow() noexcept;

    unsigned shift_ = 64 - 6;
    std::size_t keys_ = 0;
    std::unique_ptr<Entry*[]> buckets_;
};

}  // namespace dapple::tagged
