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

    // The caller has set its key.
    void insert(Entry& entry) noexcept;
    void erase(Entry& entry) noexcept;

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

    static void put_at(Entry*& link, Entry& entry, Entry* next) noexcept;
    [[gnu::cold]] void grow() noexcept;

    unsigned shift_ = 64 - 6;
    std::size_t keys_ = 0;
    std::unique_ptr<Entry*[]> buckets_;
};

}  // namespace dapple::tagged
