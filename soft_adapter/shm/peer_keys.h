#pragma once

#include <cstdint>

#include "base/mapping.h"
#include "soft_adapter/key_table.h"

namespace dapple::soft::shm {

// A peer's key table, of which only as much is mapped as the keys that we have met need. A key may
// be out of sight, under the peer's limit on file size or ours on address space. It is then neither
// permitted nor refused here, and the peer alone checks it.
class PeerKeys {
public:
    PeerKeys(const Fd& file, std::uint32_t salt);

    bool is_in_sight(RemoteKey key) noexcept { return view_.slot_of(key) < slots_ || map_to(key); }

    bool covers(RemoteKey key, std::uint64_t address, std::uint64_t bytes) noexcept {
        return is_in_sight(key) && view_.covers(key, address, bytes);
    }

    bool permits(RemoteKey key, std::uint64_t address, std::uint64_t bytes, Access access,
                 Origin origin) noexcept {
        return bytes == 0 ||
               (is_in_sight(key) && view_.permits(key, address, bytes, access, origin));
    }

private:
    [[gnu::cold]] bool map_to(RemoteKey key) noexcept;

    std::size_t file_bytes_;
    Mapping table_;
    std::uint32_t salt_;
    std::uint32_t slots_;  // that are mapped
    KeyView view_;
};

}  // namespace dapple::soft::shm
