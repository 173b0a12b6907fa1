#include "soft_adapter/shm/channel/peer_keys.h"

#include <algorithm>
#include <bit>

#include "base/shared_file.h"

namespace dapple::soft::shm {

PeerKeys::PeerKeys(const Fd& file, std::uint32_t salt)
    : salt_(salt),
      file_bytes_(SharedFile::sealed_size(file, Mapping::page_size(), KeyView::kBytes)),
      tables_{Mapping::shared(file, Mapping::page_size(), Mapping::Mode::read_only)} {
    publish(tables_.front());
}

// Release pairs with the acquire in is_in_sight().
void PeerKeys::publish(const Mapping& table) noexcept {
    entries_.store(table.as<KeyView::Entry>(), std::memory_order_relaxed);
    slots_.store(table.size() / sizeof(KeyView::Entry), std::memory_order_release);
}

bool PeerKeys::map_to(RemoteKey key) noexcept {
    const std::size_t needed = (view().slot_of(key) + 1) * sizeof(KeyView::Entry);
    if (needed > file_bytes_) return false;
    const std::lock_guard lock(mutex_);
    if (needed <= tables_[newest_].size()) return true;
    Mapping longer = tables_[newest_].map_again(std::min(std::bit_ceil(needed), file_bytes_));
    if (!longer) return false;
    publish(tables_[++newest_] = std::move(longer));
    return true;
}

}  // namespace dapple::soft::shm
