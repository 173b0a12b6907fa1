#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "adapter/keys.h"
#include "adapter/work.h"
#include "base/fifo.h"
#include "base/shared_file.h"

namespace dapple::soft {

using adapter::Access;
using adapter::RemoteKey;

// Numbers a protection domain or a queue pair. One IA never gives both the same.
enum class Scope : std::uint32_t {};

// The queue pair that an access comes through.
struct Origin {
    Scope domain;
    Scope queue_pair;
};

struct Grant {
    std::uint64_t address;
    std::uint64_t length;
    Access access;
    Scope scope;
};

// An IA's keys, as that IA and the peers that map its table read them. Local and remote keys are
// the same numbers. Slots are used from the first up, so that a peer need map only a few. A key's
// high bits are its slot, mixed with the table's random salt, and the rest are random, so a key is
// hard to guess.
class KeyView {
public:
    static constexpr unsigned kTagBits = 12;
    static constexpr std::uint32_t kSlots = 1U << (32 - kTagBits);

    // The serials of a region that peers never could map, and of one that they no longer may.
    static constexpr std::uint32_t kUnmapped = 0;
    static constexpr std::uint32_t kRetracted = UINT32_MAX;

    struct alignas(32) Entry {
        std::atomic<RemoteKey> key;  // 0 while the slot is free
        std::atomic<Access> access;
        std::atomic<Scope> scope;
        std::atomic<std::uint32_t> serial;  // tells one mapped region from another with its key
        std::atomic<std::uint64_t> address;
        std::atomic<std::uint64_t> length;
    };
    static constexpr std::size_t kBytes = kSlots * sizeof(Entry);

    KeyView(Entry* table, std::uint32_t salt) noexcept : entries_(table), salt_(salt) {}

    std::uint32_t salt() const noexcept { return salt_; }
    static std::uint32_t slot_of(RemoteKey key, std::uint32_t salt) noexcept {
        return (adapter::value_of(key) ^ salt) >> kTagBits;
    }
    std::uint32_t slot_of(RemoteKey key) const noexcept { return slot_of(key, salt_); }
    const Entry& entry_of(RemoteKey key) const noexcept { return entry(key); }

    Access access_of(RemoteKey key) const noexcept {
        return entry(key).access.load(std::memory_order_relaxed);
    }
    // Acquire pairs with the release in KeyTable::set_serial(), for where the pages are listed.
    std::uint32_t serial_of(RemoteKey key) const noexcept {
        return entry(key).serial.load(std::memory_order_acquire);
    }

    bool is_live(RemoteKey key) const noexcept {
        // Acquire pairs with the release in KeyTable::restore(), for the other fields.
        return key != RemoteKey{} && entry(key).key.load(std::memory_order_acquire) == key;
    }

    bool covers(RemoteKey key, std::uint64_t address, std::uint64_t bytes) const noexcept {
        if (!is_live(key)) return false;
        const std::uint64_t offset = address - entry(key).address.load(std::memory_order_relaxed);
        const std::uint64_t length = entry(key).length.load(std::memory_order_relaxed);
        return offset <= length && bytes <= length - offset;
    }

    // The whole check of a remote access. As on InfiniBand, one of no bytes needs no key.
    bool permits(RemoteKey key, std::uint64_t address, std::uint64_t bytes, Access access,
                 Origin origin) const noexcept {
        return bytes == 0 || (covers(key, address, bytes) && admits(key, origin) &&
                              (access_of(key) & access) != 0);
    }

    // Whether a live key is for that queue pair.
    bool admits(RemoteKey key, Origin origin) const noexcept {
        const Scope scope = entry(key).scope.load(std::memory_order_relaxed);
        return scope == origin.domain || scope == origin.queue_pair;
    }

    // Whether the regions of posted work are still registered.
    bool are_live(adapter::Segments segments) const noexcept {
        if (segments.size() == 1 && is_live(RemoteKey{segments[0].lmr_context})) [[likely]] {
            return true;
        }
        for (const adapter::Segment& segment : segments) {
            if (segment.segment_length != 0 && !is_live(RemoteKey{segment.lmr_context})) {
                return false;
            }
        }
        return true;
    }

protected:
    Entry& entry(RemoteKey key) const noexcept { return entries_[slot_of(key)]; }

private:
    Entry* entries_;
    std::uint32_t salt_;
};

// The table as its owner changes it, under the control lock. Any thread may suspend a key.
class KeyTable : SharedFile, public KeyView {
public:
    KeyTable();

    const Fd& descriptor() const noexcept { return file; }

    RemoteKey grant(const Grant& grant);
    // Any thread may call it.
    void set_serial(RemoteKey key, std::uint32_t serial) noexcept {
        entry(key).serial.store(serial, std::memory_order_release);
    }

    // A suspended key fails every check. It is then either restored or released.
    void suspend(RemoteKey key) noexcept;
    void restore(RemoteKey key) noexcept;
    void release(RemoteKey key) noexcept;

private:
    static constexpr std::uint32_t kGroup = 4096 / sizeof(Entry);

    std::uint32_t random_bits();
    void add_group();

    Fifo<RemoteKey> free_;  // each slot by the last key that it had, oldest first
    std::uint32_t slots_used_ = 0;
    std::array<std::uint32_t, 64> entropy_{};
    std::size_t entropy_left_ = 0;
};

}  // namespace dapple::soft
