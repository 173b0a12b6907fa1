#include "soft_adapter/shm/channel/region_views.h"

#include <sys/resource.h>

#include <bit>
#include <memory>

#include "soft_adapter/mapped/region_file.h"

namespace dapple::soft::shm {
namespace {

// The views of all channels may take this part of vm.max_map_count and of `ulimit -v`.
constexpr std::uint64_t kShareOfLimits = 8;

// Relaxed: threads that race may pass the share by a view each.
std::atomic<std::uint64_t> views_mapped = 0;
std::atomic<std::uint64_t> bytes_in_views = 0;
std::atomic<std::uint64_t> most_views = 0;  // until it is first needed

bool has_room_for_view(std::uint64_t bytes) noexcept {
    if (most_views.load(std::memory_order_relaxed) == 0) {
        most_views.store(mapped::MemoryMap::most_vmas() / kShareOfLimits,
                         std::memory_order_relaxed);
    }
    rlimit space{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(RLIMIT_AS, &space);
    return views_mapped.load(std::memory_order_relaxed) <
               most_views.load(std::memory_order_relaxed) &&
           bytes_in_views.load(std::memory_order_relaxed) + bytes <=
               space.rlim_cur / kShareOfLimits;
}

}  // namespace

RegionViews::RegionViews(Peer& peer, Origin origin, MappedGuard& guard) noexcept
    : are_offered_(peer.maps_regions()),
      salt_(peer.keys().salt()),
      guard_(guard),
      peer_(peer),
      origin_(origin) {}

RegionViews::~RegionViews() {
    for (RegionView& view : views_) drop(view);
}

const RegionView* RegionViews::make(RemoteKey key) noexcept {
    const auto keys = peer_.keys().table_with(key);
    if (!are_offered_ || !keys || !keys->is_live(key)) return nullptr;
    const std::uint32_t slot = keys->slot_of(key);
    if (slot >= views_.size() && !grow_to(slot)) return nullptr;
    RegionView& view = views_[slot];
    drop(view);
    const std::uint32_t serial = keys->serial_of(key);
    const bool is_mapped = serial != KeyView::kUnmapped && serial != KeyView::kRetracted;
    if (is_mapped && --made_before_sweep_ == 0) drop_stale();

    view = {.key = key,
            .serial = serial,
            .entry = &keys->entry_of(key),
            .owner = &peer_.page().lifeline};
    if (!is_mapped) return &view;
    // If the slot has passed to another region meanwhile, the view is never current.
    if (keys->admits(key, origin_)) view.access = keys->access_of(key);
    map(view);
    return &view;
}

bool RegionViews::grow_to(std::uint32_t slot) noexcept try {
    const std::size_t bytes =
        std::max(std::bit_ceil(slot + 1) * sizeof(RegionView), Mapping::page_size());
    Mapping table = Mapping::anonymous(bytes);
    const std::span longer(table.as<RegionView>(), bytes / sizeof(RegionView));
    const auto rest = std::uninitialized_move(views_.begin(), views_.end(), longer.begin());
    std::uninitialized_value_construct(rest, longer.end());
    views_ = longer;
    table_ = std::move(table);
    return true;
} catch (const std::exception&) {
    return false;
}

void RegionViews::map(RegionView& view) noexcept {
    const Fd& file = peer_.region_file();
    const std::uint64_t slot = KeyView::slot_of(view.key, salt_);
    const auto offset = static_cast<off_t>(peer_.page().listings + slot * sizeof(Listing));
    Listing listing{};
    if (::pread(file.get(), &listing, sizeof listing, offset) != sizeof listing) return;
    const mapped::Placement placement{{listing.begin, listing.end}, listing.offset};
    const std::uint64_t size = placement.pages.size();
    if (!peer_.keys().covers(view.key, listing.begin, size) || !has_room_for_view(size)) {
        return;
    }
    view.address = listing.begin;
    view.pages = mapped::RegionFile::view(file, placement);
    if (!view.pages) return;

    ++mapped_;
    views_mapped.fetch_add(1, std::memory_order_relaxed);
    bytes_in_views.fetch_add(size, std::memory_order_relaxed);
    // Against the fence in bar_accesses(): either the owner sees this, or we see the guard closed.
    guard_.has_views.store(1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

void RegionViews::drop(RegionView& view) noexcept {
    if (view.pages) {
        --mapped_;
        views_mapped.fetch_sub(1, std::memory_order_relaxed);
        bytes_in_views.fetch_sub(view.pages.size(), std::memory_order_relaxed);
    }
    view = {};
}

// The next sweep waits until enough views have been made to pay for its length.
void RegionViews::drop_stale() noexcept {
    constexpr std::size_t kSlotsForAView = 256;
    for (auto view = views_.begin(); mapped_ != 0 && view != views_.end(); ++view) {
        if (view->pages && !view->is_current()) drop(*view);
    }
    made_before_sweep_ =
        std::max<std::size_t>({kFewestToSweep, mapped_, views_.size() / kSlotsForAView});
}

}  // namespace dapple::soft::shm
