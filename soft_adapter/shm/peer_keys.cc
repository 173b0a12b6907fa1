#include "soft_adapter/shm/peer_keys.h"

#include <algorithm>
#include <bit>

#include "base/shared_file.h"

namespace dapple::soft::shm {

PeerKeys::PeerKeys(const Fd& file, std::uint32_t salt)
    : file_bytes_(SharedFile::sealed_size(file, Mapping::page_size(), KeyView::kBytes)),
      table_(Mapping::shared(file, Mapping::page_size(), Mapping::Mode::read_only)),
      salt_(salt),
      slots_(table_.size() / sizeof(KeyView::Entry)),
      view_(table_, salt) {}

bool PeerKeys::map_to(RemoteKey key) noexcept {
    const std::size_t needed = (view_.slot_of(key) + 1) * sizeof(KeyView::Entry);
    if (needed > file_bytes_ || !table_.try_grow(std::min(std::bit_ceil(needed), file_bytes_))) {
        return false;
    }
    slots_ = table_.size() / sizeof(KeyView::Entry);
    view_ = KeyView(table_, salt_);
    return true;
}

}  // namespace dapple::soft::shm
