#include "dapl/core/window_index.h"

#include <bit>

namespace dapple {

std::optional<WindowIndex::Binding> WindowIndex::find(adapter::RemoteKey key) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = bound_.find(key);
    return found != bound_.end() ? std::optional(found->second) : std::nullopt;
}

void WindowIndex::note_invalidated(adapter::RemoteKey key) noexcept {
    const std::lock_guard lock(mutex_);
    if (const auto node = bound_.extract(key)) invalidated_.push_back(node.mapped().rmr);
}

DAT_RMR_HANDLE WindowIndex::take_invalidated() noexcept {
    const std::lock_guard lock(mutex_);
    if (invalidated_.empty()) return DAT_HANDLE_NULL;
    const DAT_RMR_HANDLE rmr = invalidated_.back();
    invalidated_.pop_back();
    return rmr;
}

void WindowIndex::make_room() {
    const std::lock_guard lock(mutex_);
    bound_.reserve(bound_.size() + 1);
    invalidated_.reserve(std::bit_ceil(invalidated_.size() + bound_.size() + 1));
    if (spare_) return;
    Bindings nursery{{adapter::RemoteKey{}, Binding{}}};
    spare_ = nursery.extract(nursery.begin());
}

void WindowIndex::insert(adapter::RemoteKey key, const Binding& binding) noexcept {
    const std::lock_guard lock(mutex_);
    spare_.key() = key;
    spare_.mapped() = binding;
    bound_.insert(std::move(spare_));
}

void WindowIndex::erase(adapter::RemoteKey key, DAT_RMR_HANDLE rmr) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = bound_.find(key);
    if (found != bound_.end() && found->second.rmr == rmr) {
        bound_.erase(found);
    } else {
        std::erase(invalidated_, rmr);
    }
}

}  // namespace dapple
