#pragma once

#include <cstdint>
#include <vector>

#include "dapl/tagged/index.h"
#include "dapl/tagged/records.h"
#include "dapl/tagged/wire.h"

namespace dapple::tagged {

class Source;
struct Message;

struct Receive : Index::Entry, PooledRecord {
    adapter::Segments buffer() const noexcept { return {segments, segment_count}; }

    std::uint64_t order;  // among all the receives that could match the same message
    std::uint64_t cookie;
    Source* posted_to;
    std::uint32_t length;
    std::uint32_t segment_count;
    Header announcement;  // once it has matched one
};

// A message's place in one matcher.
struct Place : Index::Entry, Listed {
    Message* message;
};

// The receives that wait for messages, and the messages that wait for receives. None of the first
// matches any of the second.
//
// Receives are indexed by their masks and their other bits. So a message costs one look for each
// mask in use, of which an MPI has a few. A receive costs one look if it ignores no bit, and
// otherwise a search of the waiting messages.
class Matcher {
public:
    // The earliest that takes that tag, or null.
    [[gnu::always_inline]] Receive* receive_for(std::uint64_t tag) const noexcept {
        auto* exact = static_cast<Receive*>(receive_index_.find({tag, 0}));
        return masks_.empty() ? exact : earliest_with_masks(exact, tag);
    }
    // False if there was no memory.
    [[gnu::always_inline]] bool add(Receive& receive, std::uint64_t tag,
                                    std::uint64_t ignore) noexcept {
        if (ignore != 0 && !add_mask(ignore)) return false;
        receive_index_.insert(receive, {tag & ~ignore, ignore});
        receives_.push_back(receive);
        return true;
    }
    [[gnu::always_inline]] void remove(Receive& receive) noexcept {
        if (receive.key.ignore != 0) remove_mask(receive.key.ignore);
        receive_index_.erase(receive);
        receives_.erase(List<Receive>::s_iterator_to(receive));
    }
    List<Receive>& receives() noexcept { return receives_; }  // earliest first

    // The earliest that such a receive takes, or null.
    [[gnu::always_inline]] Message* message_for(std::uint64_t tag,
                                                std::uint64_t ignore) const noexcept {
        if (messages_.empty()) return nullptr;
        return ignore == 0 ? message_at({tag, 0}) : search_messages(tag, ignore);
    }
    void add(Place& place, std::uint64_t tag) noexcept;
    void remove(Place& place) noexcept;
    List<Place>& messages() noexcept { return messages_; }  // with those that are claimed

    // Then only claimed() finds it.
    void claim(Place& place, std::uint64_t claim) noexcept;
    Message* claimed(std::uint64_t claim) const noexcept { return message_at({claim, kClaimed}); }

private:
    // A message's key ignores nothing, so that field can mark a claim.
    static constexpr std::uint64_t kClaimed = 1;

    struct Mask {
        std::uint64_t ignore;
        std::uint32_t receives;
    };

    Receive* earliest_with_masks(Receive* earliest, std::uint64_t tag) const noexcept;
    bool add_mask(std::uint64_t ignore) noexcept;
    void remove_mask(std::uint64_t ignore) noexcept;

    Message* message_at(Index::Key key) const noexcept {
        const auto* place = static_cast<const Place*>(message_index_.find(key));
        return place != nullptr ? place->message : nullptr;
    }
    Message* search_messages(std::uint64_t tag, std::uint64_t ignore) const noexcept;

    Index receive_index_;
    List<Receive> receives_;
    std::vector<Mask> masks_;  // other than 0
    List<Place> messages_;
    Index message_index_;
};

// Either may be null.
inline Receive* earlier_of(Receive* one, Receive* other) noexcept {
    return other == nullptr || (one != nullptr && one->order < other->order) ? one : other;
}

}  // namespace dapple::tagged
