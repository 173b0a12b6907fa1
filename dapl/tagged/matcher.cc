#include "dapl/tagged/matcher.h"

#include <algorithm>
#include <new>

namespace dapple::tagged {

Receive* Matcher::earliest_with_masks(Receive* earliest, std::uint64_t tag) const noexcept {
    for (const Mask& mask : masks_) {
        Index::Entry* found = receive_index_.find({tag & ~mask.ignore, mask.ignore});
        earliest = earlier_of(earliest, static_cast<Receive*>(found));
    }
    return earliest;
}

bool Matcher::add_mask(std::uint64_t ignore) noexcept try {
    const auto known = std::ranges::find(masks_, ignore, &Mask::ignore);
    ++(known != masks_.end() ? *known : masks_.emplace_back(Mask{ignore, 0})).receives;
    return true;
} catch (const std::bad_alloc&) {
    return false;
}

void Matcher::remove_mask(std::uint64_t ignore) noexcept {
    Mask& mask = *std::ranges::find(masks_, ignore, &Mask::ignore);
    if (--mask.receives != 0) return;
    mask = masks_.back();
    masks_.pop_back();
}

Message* Matcher::search_messages(std::uint64_t tag, std::uint64_t ignore) const noexcept {
    const auto found = std::ranges::find_if(messages_, [&](const Place& place) {
        return ((place.key.tag ^ tag) & ~ignore) == 0 && place.key.ignore != kClaimed;
    });
    return found != messages_.end() ? found->message : nullptr;
}

void Matcher::add(Place& place, std::uint64_t tag) noexcept {
    message_index_.insert(place, {tag, 0});
    messages_.push_back(place);
}

void Matcher::remove(Place& place) noexcept {
    message_index_.erase(place);
    messages_.erase(List<Place>::s_iterator_to(place));
}

void Matcher::claim(Place& place, std::uint64_t claim) noexcept {
    message_index_.erase(place);
    message_index_.insert(place, {claim, kClaimed});
}

}  // namespace dapple::tagged
