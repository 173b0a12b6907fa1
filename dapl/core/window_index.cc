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

WindowIndex::Room::Room(WindowIndex& index) : index_(index) {
    Bindings nursery{{adapter::RemoteKey{}, Binding{}}};
    node_ = nursery.extract(nursery.begin());
    const std::lock_guard lock(index.mutex_);
    const std::size_t most_bound = index.bound_.size() + index.rooms_ + 1;
    index.bound_.reserve(most_bound);
    index.invalidated_.reserve(std::bit_ceil(index.invalidated_.size() + most_bound));
    ++index.rooms_;
}

void WindowIndex::Room::insert(adapter::RemoteKey key, const Binding& binding) noexcept {
    node_.key() = key;
    node_.mapped() = binding;
    const std::lock_guard lock(index_.mutex_);
    index_.bound_.insert(std::move(node_));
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
