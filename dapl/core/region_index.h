#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>

#include "adapter/keys.h"
#include "adapter/work.h"
#include "base/cpu.h"
#include "base/mapping.h"

namespace dapple {

class Lmr;
class Pz;

// Finds an LMR's bounds by its key, with no lock, so that every post can check its segments.
// Changes need the control lock. Entries are recycled and never freed, so a reader that races with
// the removal of some other key may be led astray and miss. It never does under the control lock,
// or under the leaf lock that changes also take.
class RegionIndex {
public:
    // Relaxed throughout: a program can know a key only after dat_lmr_create has returned it.
    class Entry {
    public:
        adapter::LocalKey key() const noexcept { return key_.load(std::memory_order_relaxed); }
        const Pz* zone() const noexcept { return zone_.load(std::memory_order_relaxed); }
        // Null unless the adapter may write there.
        const Pz* writable_zone() const noexcept {
            return writable_zone_.load(std::memory_order_relaxed);
        }
        Lmr& lmr() const noexcept { return *lmr_; }  // only under the control lock
        bool allows(adapter::Access wanted) const noexcept {
            return wanted == 0 || (access_.load(std::memory_order_relaxed) & wanted) == wanted;
        }
        bool covers(std::uint64_t address, std::uint64_t bytes) const noexcept {
            const std::uint64_t end = address - base_.load(std::memory_order_relaxed) + bytes;
            const bool wrapped = end < bytes;
            return !wrapped && end <= length_.load(std::memory_order_relaxed);
        }

    private:
        friend class RegionIndex;
        std::atomic<adapter::LocalKey> key_;
        std::atomic<adapter::Access> access_;
        std::atomic<std::uint64_t> base_;
        std::atomic<std::uint64_t> length_;
        std::atomic<const Pz*> zone_;
        std::atomic<const Pz*> writable_zone_;
        std::atomic<Entry*> next_;
        Lmr* lmr_ = nullptr;
    };

    const Entry* find(adapter::LocalKey key) const noexcept {
        // Acquire pairs with the releases that link an entry, for a stranger's that we pass.
        const Entry* entry = bucket(key).load(std::memory_order_acquire);
        while (entry != nullptr && entry->key_.load(std::memory_order_relaxed) != key) {
            entry = entry->next_.load(std::memory_order_acquire);
        }
        return entry;
    }

    // The entry that one queue found last, since its next post will mostly name the same key.
    // Relaxed: an entry is never freed, and is whole before a program knows its key.
    class Hint {
    public:
        // One that has been erased has no zone.
        const Entry& entry() const noexcept { return *entry_.load(std::memory_order_relaxed); }
        void set(const Entry& entry) noexcept { entry_.store(&entry, std::memory_order_relaxed); }

    private:
        static const Entry kNone;
        std::atomic<const Entry*> entry_ = &kNone;
    };

    // Keeps changes out, so that find() is exact.
    [[nodiscard]] std::unique_lock<std::mutex> lock() noexcept { return std::unique_lock(mutex_); }

    void insert(adapter::LocalKey key, Lmr& lmr, const Pz& zone, std::uint64_t base,
                std::uint64_t length, adapter::Access access);
    // A device may give the key to a new region before its old LMR is gone.
    void erase(adapter::LocalKey key, const Lmr& lmr) noexcept;

private:
    using Link = std::atomic<Entry*>;
    static constexpr std::size_t kBuckets = 1 << 16;

    // Devices keep a region's number in the upper 24 bits, so neighbours share untouched pages.
    Link& bucket(adapter::LocalKey key) const noexcept {
        return buckets_.as<Link>()[(adapter::value_of(key) >> 8) % kBuckets];
    }

    Mapping buckets_ = Mapping::anonymous(kBuckets * sizeof(Link));
    alignas(kCacheLinePair) std::mutex mutex_;  // apart from what every post reads
    std::deque<Entry> entries_;
    Entry* spare_ = nullptr;
};

}  // namespace dapple
