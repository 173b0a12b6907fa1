#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <optional>

#include "base/mapping.h"
#include "soft_adapter/key_table.h"

namespace dapple::soft::shm {

// A peer's key table, of which only as much is mapped as the keys that we have met need. A key may
// be out of sight, under the peer's limit on file size or ours on address space. It is then neither
// permitted nor refused here, and the peer alone checks it.
class PeerKeys {
public:
    PeerKeys(const Fd& file, std::uint32_t salt);

    bool is_in_sight(RemoteKey key) noexcept {
        // Acquire pairs with the release in publish(), for `entries_`.
        return view().slot_of(key) < slots_.load(std::memory_order_acquire) || map_to(key);
    }

    // Empty if the key is out of sight. Its entries stay mapped as long as this lives.
    std::optional<KeyView> table_with(RemoteKey key) noexcept {
        return is_in_sight(key) ? std::optional(view()) : std::nullopt;
    }
    std::uint32_t salt() const noexcept { return salt_; }

    bool covers(RemoteKey key, std::uint64_t address, std::uint64_t bytes) noexcept {
        return is_in_sight(key) && view().covers(key, address, bytes);
    }

    bool permits(RemoteKey key, std::uint64_t address, std::uint64_t bytes, Access access,
                 Origin origin) noexcept {
        return bytes == 0 ||
               (is_in_sight(key) && view().permits(key, address, bytes, access, origin));
    }

private:
    // Each mapping is at least twice as long as the last, and no page is under 4 KiB.
    static constexpr std::size_t kMostMappings = std::bit_width(KeyView::kBytes / 4096);

    // Relaxed: any mapping that is as long as `slots_` said will do.
    KeyView view() const noexcept { return {entries_.load(std::memory_order_relaxed), salt_}; }
    [[gnu::cold]] bool map_to(RemoteKey key) noexcept;
    void publish(const Mapping& table) noexcept;

    std::atomic<KeyView::Entry*> entries_;
    std::atomic<std::uint32_t> slots_;  // that are mapped
    std::uint32_t salt_;
    std::size_t file_bytes_;

    // Shorter mappings stay, since a thread of another domain may be reading one.
    std::mutex mutex_;
    std::array<Mapping, kMostMappings> tables_;
    std::size_t newest_ = 0;
};

}  // namespace dapple::soft::shm
