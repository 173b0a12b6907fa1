#include "dapl/tagged/matcher.h"

#include <algorithm>

namespace dapple::tagged {

// Receives.

Receive* Matcher::receive_for(std::uint64_t tag) noexcept {
    auto* earliest = static_cast<Receive*>(receive_index_.find({tag, 0}));
    for (const Mask& mask : masks_) {
        Index::Entry* found = receive_index_.find({tag & ~mask.ignore, mask.ignore});
        earliest = earlier_of(earliest, static_cast<Receive*>(found));
    }
    if (earliest != nullptr) return earliest;
    while (!in_line_.empty() && !in_line_.front().takes(tag)) pass_by(take_first(in_line_));
    return in_line_.empty() ? nullptr : &in_line_.front();
}

void Matcher::pass_by(Receive& receive) noexcept {
    passed_by_.push_back(receive);
    receive_index_.insert(receive);
    if (receive.key.ignore == 0) return;
    const auto known = std::ranges::find(masks_, receive.key.ignore, &Mask::ignore);
    ++(known != masks_.end() ? *known : masks_.emplace_back(Mask{receive.key.ignore, 0})).receives;
}

void Matcher::remove(Receive& receive) noexcept {
    const bool was_passed_by = !passed_by_.empty() && receive.order <= passed_by_.back().order;
    unlist(receive);
    if (!was_passed_by) return;
    receive_index_.erase(receive);
    if (receive.key.ignore == 0) return;
    Mask& mask = *std::ranges::find(masks_, receive.key.ignore, &Mask::ignore);
    if (--mask.receives != 0) return;
    mask = masks_.back();
    masks_.pop_back();
}

Receive* Matcher::first_receive() noexcept {
    List<Receive>& earlier = passed_by_.empty() ? in_line_ : passed_by_;
    return earlier.empty() ? nullptr : &earlier.front();
}

Receive* Matcher::receive_with(std::uint64_t cookie) noexcept {
    for (List<Receive>* receives : {&passed_by_, &in_line_}) {
        const auto found = std::ranges::find(*receives, cookie, &Receive::cookie);
        if (found != receives->end()) return &*found;
    }
    return nullptr;
}

// Messages.

Message* Matcher::message_at(Index::Key key) const noexcept {
    const auto* place = static_cast<const Place*>(message_index_.find(key));
    return place != nullptr ? place->message : nullptr;
}

Message* Matcher::message_for(std::uint64_t tag, std::uint64_t ignore) const noexcept {
    if (ignore == 0) return message_at({tag, 0});
    const auto found = std::ranges::find_if(messages_, [&](const Place& place) {
        return ((place.key.tag ^ tag) & ~ignore) == 0 && place.key.ignore != kClaimed;
    });
    return found != messages_.end() ? found->message : nullptr;
}

void Matcher::add(Place& place, std::uint64_t tag) noexcept {
    place.key = {tag, 0};
    message_index_.insert(place);
    messages_.push_back(place);
}

void Matcher::remove(Place& place) noexcept {
    message_index_.erase(place);
    unlist(place);
}

void Matcher::claim(Place& place, std::uint64_t claim) noexcept {
    message_index_.erase(place);
    place.key = {claim, kClaimed};
    message_index_.insert(place);
}

}  // namespace dapple::tagged
