#pragma once

#include <cstdint>
#include <span>

#include "base/mapping.h"
#include "soft_adapter/shm/channel/layout.h"
#include "soft_adapter/shm/channel/peer.h"

namespace dapple::soft::shm {

// What we know of one of the peer's keys, and our mapping of its region's shared pages. None of it
// changes while the key and the serial stay in the peer's table.
struct alignas(kCacheLine) RegionView {
    bool covers(std::uint64_t first, std::uint64_t bytes) const noexcept {
        const std::uint64_t offset = first - address;
        return offset < pages.size() && bytes <= pages.size() - offset;
    }
    std::byte* at(std::uint64_t remote) const noexcept {
        return pages.as<std::byte>() + (remote - address);
    }
    // Relaxed: making the view acquired the rest, and the owner's fence orders a revocation.
    bool is_current() const noexcept {
        return entry->key.load(std::memory_order_relaxed) == key &&
               entry->serial.load(std::memory_order_relaxed) == serial;
    }

    RemoteKey key{};
    std::uint32_t serial = KeyView::kUnmapped;
    Access access = 0;  // none if the key is not for this connection
    const KeyView::Entry* entry = nullptr;
    const Lifeline* owner = nullptr;
    std::uint64_t address = 0;  // of `pages`, in the peer
    Mapping pages;              // empty if the region is not mapped, or we have no room for it
};

// One channel's views of its peer's regions, under its group's lock. Each is made when its key is
// first used. A freed region's pages are gone from the file, so its view holds only addresses, and
// is dropped in a sweep, which comes as new views are made and when the channel rests.
class RegionViews : NonMovable {
public:
    RegionViews(Peer& peer, Origin origin, MappedGuard& guard) noexcept;
    ~RegionViews();

    // False if the peer maps no region.
    bool are_offered() const noexcept { return are_offered_; }
    MappedGuard& guard() const noexcept { return guard_; }

    // Null if there is none yet.
    const RegionView* known(RemoteKey key) const noexcept {
        const std::uint32_t slot = KeyView::slot_of(key, salt_);
        return slot < views_.size() && views_[slot].key == key ? &views_[slot] : nullptr;
    }
    // Null if the key is not live. It stays valid until the next of these calls.
    const RegionView* find(RemoteKey key) noexcept {
        const RegionView* view = known(key);
        return view != nullptr && view->entry != nullptr && view->is_current() ? view : make(key);
    }
    void drop_stale() noexcept;

private:
    static constexpr std::uint32_t kFewestToSweep = 8;

    [[gnu::cold]] const RegionView* make(RemoteKey key) noexcept;
    bool grow_to(std::uint32_t slot) noexcept;
    void map(RegionView& view) noexcept;
    void drop(RegionView& view) noexcept;

    bool are_offered_;
    std::uint32_t salt_;
    MappedGuard& guard_;
    std::span<RegionView> views_;  // by the slots of their keys

    Mapping table_;  // not the heap: an MPI's malloc may call dat_lmr_free, which would wait for us
    Peer& peer_;
    Origin origin_;
    std::uint32_t mapped_ = 0;  // views that have pages
    std::uint32_t made_before_sweep_ = kFewestToSweep;
};

}  // namespace dapple::soft::shm
