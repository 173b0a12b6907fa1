#include "dapl/data_path/tagged_calls.h"

#include <mutex>

#include "base/va_call.h"
#include "dapl/core/calls.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/tag_group_calls.h"
#include "dapl/tagged/receiving.h"

namespace dapple {
namespace {

using tagged::Reports;

constexpr DAT_RETURN kNotTagged = failure(DAT_MODEL_NOT_SUPPORTED);

// Why the handle has no channel.
[[gnu::cold]] DAT_RETURN refusal_for(DAT_HANDLE handle) noexcept {
    const Ep* ep = Ep::find(handle);
    if (ep == nullptr) return Ep::kInvalidHandle;
    const bool lacks_a_part = ep->settings().is_tagged() && !ep->is_ready_for_tags();
    return lacks_a_part ? failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY) : kNotTagged;
}

[[gnu::always_inline]] inline tagged::Source* source_behind(DAT_HANDLE handle) noexcept {
    if (const Ep* ep = Ep::find_dispatched(handle)) {
        tagged::Channel* channel = ep->tagged_channel();
        return channel != nullptr ? &channel->source() : nullptr;
    }
    TagGroup* group = TagGroup::find_dispatched(handle);
    return group != nullptr ? &group->source() : nullptr;
}

// Sending.

// No event tells of the room that unreported sends leave, so a program may do nothing but try
// again.
[[gnu::cold, gnu::noinline]] DAT_RETURN send_after_poll(tagged::Channel& channel,
                                                        const tagged::Outgoing& message) noexcept {
    channel.settings().request_completions->pending();
    const std::lock_guard lock(channel.source().domain());
    return channel.outbox().send(message);
}

template <typename Describe>
[[gnu::always_inline]] inline DAT_RETURN post_tagged(DAT_EP_HANDLE handle,
                                                     const Describe& describe) noexcept {
    const Ep* ep = Ep::find_dispatched(handle);
    tagged::Channel* channel = ep != nullptr ? ep->tagged_channel() : nullptr;
    if (channel == nullptr) [[unlikely]] {
        return refusal_for(handle);
    }
    if (!ep->takes_requests()) [[unlikely]] {
        return ep->wrong_state();
    }
    tagged::Outgoing message;  // `describe` fills it
    if (const DAT_RETURN status = describe(*ep, message)) [[unlikely]] {
        return status;
    }
    {
        const std::lock_guard lock(channel->source().domain());
        if (channel->outbox().send(message) == DAT_SUCCESS) [[likely]] {
            return DAT_SUCCESS;
        }
    }
    return send_after_poll(*channel, tagged::Outgoing(message));
}

DAT_RETURN tag_send(DAT_EP_HANDLE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* segments,
                    DAT_DTO_COOKIE cookie, DAT_UINT64 tag, const DAT_UINT64* data,
                    unsigned flags) noexcept {
    return post_tagged(handle, [&](const Ep& ep, tagged::Outgoing& message) {
        if ((flags & ~DAT_COMPLETION_SUPPRESS_FLAG) != 0) return bad_argument(7);
        message.cookie = cookie.as_64;
        message.tag = tag;
        message.data = data;
        message.reports = flags == 0 ? Reports::all : Reports::failure;
        return ep.request_segments().admit(count, segments, kAnyAccess, message);
    });
}

DAT_RETURN tag_inject(DAT_EP_HANDLE handle, const void* buffer, DAT_SEG_LENGTH length,
                      DAT_UINT64 tag, const DAT_UINT64* data) noexcept {
    const adapter::Segment segment{reinterpret_cast<std::uint64_t>(buffer), length};
    return post_tagged(handle, [&](const Ep&, tagged::Outgoing& message) -> DAT_RETURN {
        if (buffer == nullptr && length != 0) return bad_argument(2);
        if (length > DAPPLE_TAG_INJECT_BYTES) return failure(DAT_LENGTH_ERROR);
        message = {{&segment, 1}, length, 0, tag, data, Reports::nothing};
        return DAT_SUCCESS;
    });
}

// Receiving.

template <typename Post>
[[gnu::always_inline]] inline DAT_RETURN post_to(DAPPLE_TAG_SOURCE handle, DAT_COUNT count,
                                                 const DAT_LMR_TRIPLET* segments,
                                                 DAT_DTO_COOKIE cookie, const Post& post) noexcept {
    tagged::Source* source = source_behind(handle);
    if (source == nullptr) [[unlikely]] {
        return refusal_for(handle);
    }
    adapter::Receive receive;  // admit() fills the rest
    receive.cookie = cookie.as_64;
    if (const DAT_RETURN status = source->segments().admit(count, segments, kLocalWrite, receive))
        [[unlikely]] {
        return status;
    }
    const std::lock_guard lock(source->domain());
    return post(*source, receive);
}

DAT_RETURN tag_recv(DAPPLE_TAG_SOURCE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* segments,
                    DAT_DTO_COOKIE cookie, DAT_UINT64 tag, DAT_UINT64 ignore) noexcept {
    return post_to(handle, count, segments, cookie, [&](auto& source, const auto& receive) {
        return tagged::post_receive(source, receive, tag, ignore);
    });
}

DAT_RETURN tag_recv_claimed(DAPPLE_TAG_SOURCE handle, DAT_COUNT count,
                            const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                            DAT_UINT64 claim) noexcept {
    return post_to(handle, count, segments, cookie, [&](auto& source, const auto& receive) {
        return tagged::post_claimed_receive(source, receive, claim, bad_argument(5));
    });
}

// A program may do nothing but probe, so one that finds nothing polls.
template <tagged::Probe kKind>
DAT_RETURN tag_probe(DAPPLE_TAG_SOURCE handle, DAT_UINT64 tag, DAT_UINT64 ignore,
                     DAPPLE_TAG_MESSAGE* out) noexcept {
    tagged::Source* source = source_behind(handle);
    if (source == nullptr) return refusal_for(handle);
    if (out == nullptr) return bad_argument(4);
    const auto finds = [&] {
        const std::lock_guard lock(source->domain());
        return tagged::probe(*source, tag, ignore, kKind, *out);
    };
    if (finds()) return DAT_SUCCESS;
    source->completions().pending();
    return finds() ? DAT_SUCCESS : DAT_QUEUE_EMPTY;
}

DAT_RETURN tag_cancel(DAPPLE_TAG_SOURCE handle, DAT_DTO_COOKIE cookie) noexcept {
    tagged::Source* source = source_behind(handle);
    if (source == nullptr) return refusal_for(handle);
    const std::lock_guard lock(source->domain());
    return source->cancel(cookie.as_64) ? DAT_SUCCESS : DAT_QUEUE_EMPTY;
}

// Each call is a function of its own, so that none saves registers for another's code.
template <auto kCall>
[[gnu::noinline, gnu::flatten]] DAT_RETURN unpack(DAT_HANDLE handle, va_list list) noexcept {
    return va_call(kCall, handle, list);
}

}  // namespace

DAT_RETURN tagged_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list list) noexcept {
    using Call = DAT_RETURN (*)(DAT_HANDLE, va_list) noexcept;
    // In the order of DAPPLE_TAG_OP.
    static constexpr std::array<Call, 10> kCalls = {unpack<tag_send>,
                                                    unpack<tag_inject>,
                                                    unpack<tag_recv>,
                                                    unpack<tag_probe<tagged::Probe::looks>>,
                                                    unpack<tag_probe<tagged::Probe::claims>>,
                                                    unpack<tag_recv_claimed>,
                                                    unpack<tag_cancel>,
                                                    unpack<kGuarded<create_tag_group>>,
                                                    unpack<kGuarded<add_to_tag_group>>,
                                                    unpack<kGuarded<free_tag_group>>};
    static_assert(!is_tagged_op(DAPPLE_TAG_SEND_OP + kCalls.size()));
    return kCalls[operation - DAPPLE_TAG_SEND_OP](handle, list);
}

}  // namespace dapple
