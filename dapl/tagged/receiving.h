#pragma once

#include <dapple/tagged.h>

#include "dapl/tagged/inbox.h"
#include "dapl/tagged/source.h"

// What a program can ask of an EP or a group, under its domain's lock.
namespace dapple::tagged {

// The usual case of post_receive(), which calls nothing. False if it has changed nothing.
[[gnu::always_inline]] inline bool try_post_receive(Source& source, const adapter::Receive& posted,
                                                    std::uint64_t tag,
                                                    std::uint64_t ignore) noexcept {
    if (source.is_full() || source.is_closed() || !source.has_spare_record() ||
        !source.matcher().surely_lacks_message(tag, ignore)) [[unlikely]] {
        return false;
    }
    source.matcher().add(source.record(posted), tag, ignore);
    return true;
}

// The source is not full, here and below.
inline void post_receive(Source& source, const adapter::Receive& posted, std::uint64_t tag,
                         std::uint64_t ignore) noexcept {
    Receive& receive = source.record(posted);
    if (Message* message = source.matcher().message_for(tag, ignore)) {
        return message->inbox->deliver(*message, receive);
    }
    source.matcher().add(receive, tag, ignore);
    if (source.is_closed()) source.close();
}

// False if there is no such claim.
inline bool post_claimed_receive(Source& source, const adapter::Receive& posted,
                                 std::uint64_t claim) noexcept {
    Message* message = source.matcher().claimed(claim);
    if (message != nullptr) message->inbox->deliver(*message, source.record(posted));
    return message != nullptr;
}

enum class Probe : bool { looks, claims };

inline bool probe(Source& source, std::uint64_t tag, std::uint64_t ignore, Probe kind,
                  DAPPLE_TAG_MESSAGE& out) noexcept {
    Message* message = source.matcher().message_for(tag, ignore);
    if (message == nullptr) return false;
    out = message->inbox->describe(*message);
    if (kind == Probe::claims) out.claim = message->inbox->claim(*message);
    return true;
}

}  // namespace dapple::tagged
