#include "soft_adapter/key_table.h"

#include "adapter/error.h"
#include "base/random.h"

namespace dapple::soft {

KeyTable::KeyTable()
    : SharedFile(SharedFile::create_within_limit("dapple-keys", kBytes, Mapping::Mode::read_only)),
      KeyView(memory.as<Entry>(), random_value<std::uint32_t>()) {}

std::uint32_t KeyTable::random_bits() {
    if (entropy_left_ == 0) {
        entropy_ = random_value<decltype(entropy_)>();
        entropy_left_ = entropy_.size();
    }
    return entropy_[--entropy_left_];
}

void KeyTable::add_group() {
    if (slots_used_ == kSlots) throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY_REGION);
    free_.reserve(slots_used_ + kGroup);  // so that release() cannot fail
    for (std::uint32_t i = 0; i < kGroup; ++i) {
        free_.push() = RemoteKey{slots_used_++ << kTagBits ^ salt()};
    }
}

RemoteKey KeyTable::grant(const Grant& grant) {
    // With a group's worth always waiting, a slot is reused late, and a stale key later still.
    if (free_.empty() || (free_.size() < kGroup && slots_used_ < kSlots)) add_group();
    const std::uint32_t previous = adapter::value_of(free_.front());
    std::uint32_t value = previous;
    while (value == previous || value == 0) value = previous ^ random_bits() % (1U << kTagBits);
    free_.pop();

    const RemoteKey key{value};
    Entry& slot = entry(key);
    slot.access.store(grant.access, std::memory_order_relaxed);
    slot.scope.store(grant.scope, std::memory_order_relaxed);
    slot.serial.store(kUnmapped, std::memory_order_relaxed);
    slot.address.store(grant.address, std::memory_order_relaxed);
    slot.length.store(grant.length, std::memory_order_relaxed);
    restore(key);
    return key;
}

// Release pairs with the acquire in is_live(), for the end of any connection that went before. A
// transport that lets peers copy directly also runs a fence before it looks for their copies.
void KeyTable::suspend(RemoteKey key) noexcept {
    entry(key).key.store(RemoteKey{}, std::memory_order_release);
}

// Release pairs with the acquire in is_live().
void KeyTable::restore(RemoteKey key) noexcept {
    entry(key).key.store(key, std::memory_order_release);
}

void KeyTable::release(RemoteKey key) noexcept { free_.push() = key; }

}  // namespace dapple::soft
