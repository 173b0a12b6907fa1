#pragma once

#include <cstdint>
#include <vector>

#include "dapl/tagged/index.h"
#include "dapl/tagged/records.h"
#include "dapl/tagged/wire.h"

namespace dapple::tagged {

class Source;
struct Message;

struct Receive : PooledRecord, Index::Entry {
    adapter::Segments buffer() const noexcept { return {segments, segment_count}; }
    bool takes(std::uint64_t tag) const noexcept { return (tag & ~key.ignore) == key.tag; }

    std::uint64_t order;  // among all the receives that could match the same message
    std::uint64_t cookie;
    std::uint64_t fence_passes;  // when it was posted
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
// Messages mostly come in the order of their receives, so a receive is indexed only when a message
// has passed it by. Its key is its mask and its other bits. A message then costs one look for each
// mask in the index, of which an MPI has a few. A receive costs one look if it ignores no bit, and
// otherwise a search of the waiting messages.
class Matcher {
public:
    explicit Matcher(std::uint32_t most_receives) { masks_.reserve(most_receives); }

    [[gnu::always_inline]] void add(Receive& receive, std::uint64_t tag,
                                    std::uint64_t ignore) noexcept {
        receive.key = {tag & ~ignore, ignore};
        in_line_.push_back(receive);
    }
    void remove(Receive& receive) noexcept;

    // The earliest that takes that tag, or null.
    Receive* receive_for(std::uint64_t tag) noexcept;
    // The same, if that is the next in line or there is none. It is false in other cases.
    [[gnu::always_inline]] bool glance(std::uint64_t tag, Receive*& found) noexcept {
        if (!passed_by_.empty() && (!masks_.empty() || receive_index_.find({tag, 0}) != nullptr))
            [[unlikely]] {
            return false;
        }
        found = in_line_.empty() ? nullptr : &in_line_.front();
        return found == nullptr || found->takes(tag);
    }
    // For one that glance() has found.
    static void remove_from_line(Receive& receive) noexcept { unlist(receive); }

    // The earliest, or the earliest with that cookie. Null if there is none.
    Receive* first_receive() noexcept;
    Receive* receive_with(std::uint64_t cookie) noexcept;

    // The earliest that such a receive takes, or null.
    Message* message_for(std::uint64_t tag, std::uint64_t ignore) const noexcept;
    // If so, that is null. It does not search.
    [[gnu::always_inline]] bool surely_lacks_message(std::uint64_t tag,
                                                     std::uint64_t ignore) const noexcept {
        return messages_.empty() || (ignore == 0 && message_index_.find({tag, 0}) == nullptr);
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

    void pass_by(Receive& receive) noexcept;
    Message* message_at(Index::Key key) const noexcept;

    // Each is in posting order, and all of the first came before the second.
    List<Receive> passed_by_;
    List<Receive> in_line_;
    List<Place> messages_;
    std::vector<Mask> masks_;  // other than 0
    Index receive_index_;
    Index message_index_;
};

// Either may be null.
inline Receive* earlier_of(Receive* one, Receive* other) noexcept {
    return other == nullptr || (one != nullptr && one->order < other->order) ? one : other;
}

}  // namespace dapple::tagged
