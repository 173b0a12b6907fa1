// The general form of each tagged post, which alone reports errors, and the other calls that take
// no control lock.
#include <mutex>

#include "adapter/queues/send_queue.h"
#include "dapl/core/calls.h"
#include "dapl/data_path/tagged_post.h"
#include "dapl/tagged/receiving.h"

namespace dapple {
namespace {

[[gnu::always_inline]] inline tagged::Source* source_behind(DAT_HANDLE handle) noexcept {
    if (const Ep* ep = Ep::find_dispatched(handle)) [[likely]] {
        tagged::Channel* channel = ep->tagged_channel();
        return channel != nullptr ? &channel->source() : nullptr;
    }
    TagGroup* group = TagGroup::find_dispatched(handle);
    return group != nullptr ? &group->source() : nullptr;
}

// Why the handle has no channel.
DAT_RETURN refusal_for(DAT_HANDLE handle) noexcept {
    const Ep* ep = Ep::find(handle);
    if (ep == nullptr) return Ep::kInvalidHandle;
    const bool lacks_a_part = ep->settings().is_tagged() && !ep->is_ready_for_tags();
    return lacks_a_part ? failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY)
                        : failure(DAT_MODEL_NOT_SUPPORTED);
}

// `admit` checks the arguments, and finishes the message.
template <typename Admit>
DAT_RETURN post_tagged_send(DAT_EP_HANDLE handle, const tagged::Outgoing& message,
                            const Admit& admit) noexcept {
    const Ep* ep = Ep::find(handle);
    tagged::Channel* channel = ep != nullptr ? ep->tagged_channel() : nullptr;
    if (channel == nullptr) return refusal_for(handle);
    if (!ep->takes_requests()) return ep->wrong_state();
    if (const DAT_RETURN status = admit(*ep)) return status;
    const auto is_taken = [&] {
        const std::lock_guard lock(channel->source().domain());
        return channel->outbox().send(message);
    };
    if (is_taken()) return DAT_SUCCESS;
    // No event tells of the room that unreported sends leave, so a program may only try again.
    channel->settings().request_completions->pending();
    return is_taken() ? DAT_RETURN{} : queues::kQueueFull;
}

template <typename Post>
DAT_RETURN post_tagged_receive(DAPPLE_TAG_SOURCE handle, DAT_COUNT count,
                               const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                               const Post& post) noexcept {
    tagged::Source* source = source_behind(handle);
    if (source == nullptr) return refusal_for(handle);
    adapter::Receive receive{.cookie = cookie.as_64};
    if (const DAT_RETURN status = source->segments().admit(count, segments, kLocalWrite, receive)) {
        return status;
    }
    const std::lock_guard lock(source->domain());
    return source->is_full() ? queues::kQueueFull : post(*source, receive);
}

[[gnu::noinline]] DAT_RETURN any_tag_recv(DAPPLE_TAG_SOURCE handle, DAT_COUNT count,
                                          DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                          DAT_UINT64 tag, DAT_UINT64 ignore) noexcept {
    return post_tagged_receive(handle, count, segments, cookie,
                               [&](auto& source, const auto& receive) -> DAT_RETURN {
                                   tagged::post_receive(source, receive, tag, ignore);
                                   return DAT_SUCCESS;
                               });
}

// A program may do nothing but probe, so one that finds nothing polls.
DAT_RETURN probe_for(DAPPLE_TAG_SOURCE handle, DAT_UINT64 tag, DAT_UINT64 ignore,
                     tagged::Probe kind, DAPPLE_TAG_MESSAGE* out) noexcept {
    tagged::Source* source = source_behind(handle);
    if (source == nullptr) return refusal_for(handle);
    if (out == nullptr) return bad_argument(4);
    const auto finds = [&] {
        const std::lock_guard lock(source->domain());
        return tagged::probe(*source, tag, ignore, kind, *out);
    };
    if (finds()) return DAT_SUCCESS;
    source->completions().pending();
    return finds() ? DAT_SUCCESS : DAT_QUEUE_EMPTY;
}

}  // namespace

DAT_RETURN post_any_tag_send(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie, DAT_UINT64 tag, const DAT_UINT64* data,
                             DAT_COMPLETION_FLAGS flags) {
    tagged::Outgoing message{.cookie = cookie.as_64,
                             .tag = tag,
                             .data = data != nullptr ? *data : 0,
                             .has_data = data != nullptr,
                             .reports = tagged::reports_for(flags)};
    return post_tagged_send(handle, message, [&](const Ep& ep) {
        if (!tagged::are_send_flags(flags)) return bad_argument(7);
        return ep.request_segments().admit(count, segments, kAnyAccess, message);
    });
}

DAT_RETURN post_any_tag_inject(DAT_EP_HANDLE handle, const void* buffer, DAT_SEG_LENGTH length,
                               DAT_UINT64 tag, const DAT_UINT64* data) {
    const adapter::Segment segment{reinterpret_cast<std::uint64_t>(buffer), length};
    const tagged::Outgoing message{.segments = {&segment, 1},
                                   .length = length,
                                   .tag = tag,
                                   .data = data != nullptr ? *data : 0,
                                   .has_data = data != nullptr,
                                   .reports = tagged::Reports::nothing};
    return post_tagged_send(handle, message, [&](const Ep&) {
        if (buffer == nullptr && length != 0) return bad_argument(2);
        return length <= DAPPLE_TAG_INJECT_BYTES ? DAT_RETURN{} : failure(DAT_LENGTH_ERROR);
    });
}

[[gnu::flatten]] DAT_RETURN tag_recv(DAPPLE_TAG_SOURCE handle, DAT_COUNT count,
                                     DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                     DAT_UINT64 tag, DAT_UINT64 ignore) {
    tagged::Source* source = source_behind(handle);
    adapter::Receive receive{{segments, 1}, cookie.as_64};
    if (source != nullptr &&
        source->segments().admits_one(count, segments, kLocalWrite, receive.length)) [[likely]] {
        queues::DomainMember::Shortcut lock(source->domain());
        if (lock && tagged::try_post_receive(*source, receive, tag, ignore)) [[likely]] {
            return DAT_SUCCESS;
        }
    }
    return any_tag_recv(handle, count, segments, cookie, tag, ignore);
}

DAT_RETURN tag_recv_claimed(DAPPLE_TAG_SOURCE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_UINT64 claim) {
    return post_tagged_receive(
        handle, count, segments, cookie, [&](auto& source, const auto& receive) -> DAT_RETURN {
            const bool is_known = tagged::post_claimed_receive(source, receive, claim);
            return is_known ? DAT_RETURN{} : bad_argument(5);
        });
}

DAT_RETURN tag_probe(DAPPLE_TAG_SOURCE handle, DAT_UINT64 tag, DAT_UINT64 ignore,
                     DAPPLE_TAG_MESSAGE* message) {
    return probe_for(handle, tag, ignore, tagged::Probe::looks, message);
}

DAT_RETURN tag_claim(DAPPLE_TAG_SOURCE handle, DAT_UINT64 tag, DAT_UINT64 ignore,
                     DAPPLE_TAG_MESSAGE* message) {
    return probe_for(handle, tag, ignore, tagged::Probe::claims, message);
}

DAT_RETURN tag_cancel(DAPPLE_TAG_SOURCE handle, DAT_DTO_COOKIE cookie) {
    tagged::Source* source = source_behind(handle);
    if (source == nullptr) return refusal_for(handle);
    const std::lock_guard lock(source->domain());
    return source->cancel(cookie.as_64) ? DAT_SUCCESS : DAT_QUEUE_EMPTY;
}

}  // namespace dapple
