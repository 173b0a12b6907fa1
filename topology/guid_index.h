#pragma once

#include <bit>
#include <cstddef>
#include <vector>

#include "topology/fabric.h"
#include "topology/resident.h"

namespace dapple::topology {

// From a GUID and a port number to an index. One flat array, sized once, since a large cache has
// some 100,000 keys and std::unordered_map would allocate for each.
class GuidIndex {
public:
    struct Key {
        Guid guid;
        std::uint8_t number = 0;
    };

    explicit GuidIndex(std::size_t capacity = 0) {
        const std::size_t size = std::bit_ceil(capacity + capacity / 2 + 1);
        reserve_resident(slots_, size);
        slots_.resize(size);
    }

    // False if the key is there already. The caller keeps within the capacity.
    bool insert(Key key, Index index) {
        Slot& slot = slots_[position(key)];
        if (slot.index != kNone) return false;
        slot = {key.guid, index, key.number};
        return true;
    }

    Index find(Key key) const { return slots_[position(key)].index; }

    // Unless it is inlined first, g++ sees a call with no effect and drops it.
    [[gnu::always_inline]] void prefetch(Key key) const { __builtin_prefetch(&slots_[home(key)]); }

private:
    struct Slot {
        Guid guid = 0;
        Index index = kNone;
        std::uint8_t number = 0;
    };

    std::size_t wrapped(std::size_t at) const { return at & (slots_.size() - 1); }

    // GUIDs come in runs, which two rounds of multiplying and folding break up.
    std::size_t home(Key key) const {
        constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
        const std::uint64_t hash = key.guid * kOdd + key.number;
        return wrapped((hash ^ hash >> 32) * kOdd >> 32);
    }

    // Of the key, or of the free slot where it belongs.
    std::size_t position(Key key) const {
        for (std::size_t at = home(key);; at = wrapped(at + 1)) {
            const Slot& slot = slots_[at];
            if (slot.index == kNone || (slot.guid == key.guid && slot.number == key.number)) {
                return at;
            }
        }
    }

    std::vector<Slot> slots_;
};

}  // namespace dapple::topology
