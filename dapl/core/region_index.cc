#include "dapl/core/region_index.h"

namespace dapple {

constinit const RegionIndex::Entry RegionIndex::Hint::kNone{};

// The mutex orders writers, so their loads are relaxed. Their links are released to find().

void RegionIndex::insert(adapter::LocalKey key, Lmr& lmr, const Pz& zone, std::uint64_t base,
                         std::uint64_t length, adapter::Access access) {
    const std::lock_guard guard(mutex_);
    Entry& entry = spare_ != nullptr ? *spare_ : entries_.emplace_back();
    if (spare_ != nullptr) spare_ = entry.next_.load(std::memory_order_relaxed);

    entry.lmr_ = &lmr;
    entry.key_.store(key, std::memory_order_relaxed);
    entry.access_.store(access, std::memory_order_relaxed);
    entry.base_.store(base, std::memory_order_relaxed);
    entry.length_.store(length, std::memory_order_relaxed);
    entry.zone_.store(&zone, std::memory_order_relaxed);
    const bool is_writable = (access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) != 0;
    entry.writable_zone_.store(is_writable ? &zone : nullptr, std::memory_order_relaxed);
    entry.next_.store(bucket(key).load(std::memory_order_relaxed), std::memory_order_release);
    bucket(key).store(&entry, std::memory_order_release);
}

void RegionIndex::erase(adapter::LocalKey key, const Lmr& lmr) noexcept {
    const std::lock_guard guard(mutex_);
    for (Link* link = &bucket(key); Entry* entry = link->load(std::memory_order_relaxed);
         link = &entry->next_) {
        if (entry->lmr_ != &lmr) continue;
        link->store(entry->next_.load(std::memory_order_relaxed), std::memory_order_release);
        // A reader may wander into the spare list, so nothing there may pass a check.
        entry->zone_.store(nullptr, std::memory_order_relaxed);
        entry->writable_zone_.store(nullptr, std::memory_order_relaxed);
        entry->next_.store(spare_, std::memory_order_release);
        spare_ = entry;
        return;
    }
}

}  // namespace dapple
