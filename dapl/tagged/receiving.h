#pragma once

#include <dapple/tagged.h>

#include "adapter/queues/send_queue.h"
#include "dapl/tagged/inbox.h"
#include "dapl/tagged/source.h"

// What a program can ask of an EP or a group, under its domain's lock.
namespace dapple::tagged {

[[gnu::always_inline]] inline DAT_RETURN post_receive(Source& source,
                                                      const adapter::Receive& posted,
                                                      std::uint64_t tag,
                                                      std::uint64_t ignore) noexcept {
    if (source.is_full()) [[unlikely]] {
        return queues::kQueueFull;
    }
    Receive& receive = source.record(posted);
    if (Message* message = source.matcher().message_for(tag, ignore)) {
        message->inbox->deliver(*message, receive);
    } else if (!source.matcher().add(receive, tag, ignore)) [[unlikely]] {
        source.forget(receive);
        return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    } else if (source.is_closed()) [[unlikely]] {
        source.close();
    }
    return DAT_SUCCESS;
}

// `unknown` is what to return if there is no such claim.
inline DAT_RETURN post_claimed_receive(Source& source, const adapter::Receive& posted,
                                       std::uint64_t claim, DAT_RETURN unknown) noexcept {
    Message* message = source.matcher().claimed(claim);
    if (message == nullptr) return unknown;
    if (source.is_full()) return queues::kQueueFull;
    message->inbox->deliver(*message, source.record(posted));
    return DAT_SUCCESS;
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
